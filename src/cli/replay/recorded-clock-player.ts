import { setTimeout as sleep } from 'node:timers/promises';
import type { Subscription } from 'rxjs';
import { internalsOf, type BusInternals } from '../../bus/internals.js';
import { BusWarning, createBus, type Bus, type BusOptions } from '../../bus/index.js';
import { setRxjsClock } from '../../testing/rxjs-clock.js';
import { VirtualClock } from '../../testing/virtual-clock.js';
import { CommandError } from '../errors.js';
import type { Player } from './player.js';
import { Quiescence } from './quiescence.js';
import type { RecordedEvent } from './recording.js';
import { RxjsTimers } from './rxjs-timers.js';

/** Handlers that publish to each other for ever never drain. They show as timers that shrink nothing. */
const MAX_TIMERS_WITHOUT_PROGRESS = 10_000;
/** After the last event, a loop that sleeps from day to day must not run on for years. */
const MAX_MS_WITHOUT_PROGRESS = 86_400_000;

/** Plays on a virtual clock that follows the recording, so that the result is the same each time. */
export class RecordedClockPlayer implements Player {
  readonly bus: Bus;
  readonly #internals: BusInternals;
  readonly #clock: VirtualClock;
  readonly #quiescence: Quiescence;
  readonly #rxjsTimers: RxjsTimers;
  readonly #rxjsClock: Subscription;

  constructor(options: BusOptions, start: number) {
    this.#clock = new VirtualClock(start);
    // A long `ctx.sleep` is no stall here. Quiescence warns of the handlers that do hold things up.
    this.bus = createBus({ ...options, scheduler: this.#clock, stallWarningMs: null });
    this.#internals = internalsOf(this.bus);
    this.#rxjsTimers = new RxjsTimers(this.#clock, this.#internals);
    this.#rxjsClock = setRxjsClock(this.#rxjsTimers);
    this.#quiescence = new Quiescence(this.#internals, this.#rxjsTimers);
  }

  recordedTime(): number {
    return this.#clock.now();
  }

  async waitFor(work: Promise<unknown>): Promise<void> {
    let done = false;
    const ended = Promise.allSettled([work]).then(() => (done = true));
    const offset = this.#clock.now() - performance.now();
    // The setup may be waiting for one of RxJS's timers or for real I/O. Real time is right for both.
    const fireNext = (): boolean =>
      this.#internals.isIdle
        ? this.#rxjsTimers.runFor() && this.#clock.fireNext(performance.now() + offset)
        : this.#clock.fireNext();
    await this.#quiescence.handlersRest();
    while (!done) {
      if (!fireNext()) {
        await Promise.race([ended, sleep(5, undefined, { ref: this.#rxjsTimers.runFor() })]);
      }
      await this.#quiescence.handlersRest();
    }
    await work;
  }

  async play(events: AsyncIterable<RecordedEvent>, stop: AbortSignal): Promise<void> {
    const { bus } = this;
    const internals = this.#internals;
    try {
      await this.#quiescence.reached();
      for await (const { topic, data, time = this.#clock.now() } of events) {
        while (!stop.aborted && this.#clock.fireNext(time)) await this.#quiescence.reached();
        this.#clock.moveTo(time);
        // An event that finds the backlog full comes late, rather than not at all.
        await this.#runTimersWhile(() => internals.backlog.full && !stop.aborted);
        if (stop.aborted || internals.state !== 'open') break;
        if (internals.backlog.full)
          throw new CommandError('The backlog is full and does not shrink. Is a stream unread?');
        void bus.publish(topic, data);
        await this.#quiescence.reached();
      }
    } finally {
      await this.#drain();
    }
  }

  /** Lets the work finish, and then that which the shutdown flushes out of buffers. */
  async #drain(): Promise<void> {
    const internals = this.#internals;
    const isBusy = (): boolean => internals.state !== 'closed' && !internals.isIdle;
    await this.#runTimersWhile(isBusy, MAX_MS_WITHOUT_PROGRESS);
    const hasEnded = internals.isIdle;
    const closed = this.bus.shutdown({ timeoutMs: null });
    this.#quiescence.pipeWork.isIgnored = false;
    await this.#quiescence.reached();
    if (hasEnded) await this.#runTimersWhile(isBusy, MAX_MS_WITHOUT_PROGRESS);
    internals.abortDrain();
    const { drained, cancelled } = await closed;
    this.#rxjsClock.unsubscribe();
    if (drained) return;
    const message = `${cancelled} deliveries were cancelled, because the work did not come to an end`;
    internals.warn(new BusWarning('not-drained', message));
  }

  async #runTimersWhile(wanted: () => boolean, patienceMs = Infinity): Promise<void> {
    const { backlog } = this.#internals;
    let lowest = Infinity;
    let timersLeft = 0;
    let deadline = Infinity;
    while (wanted()) {
      const now = this.#clock.now();
      if (backlog.size < lowest) {
        [lowest, timersLeft, deadline] = [backlog.size, MAX_TIMERS_WITHOUT_PROGRESS, now + patienceMs];
      }
      if (timersLeft-- === 0 || now > deadline || !this.#clock.fireNext()) return;
      await this.#quiescence.reached();
    }
  }
}
