import { AsyncLocalStorage } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { noop } from 'rxjs';
import { createBus, type Bus, type BusOptions } from '../../bus/index.js';
import { LONGEST_TIMER_MS } from '../../support/alarm.js';
import type { Player } from './player.js';
import type { RecordedEvent } from './recording.js';

/** Plays on the real clock, `speed` times as fast as recorded, or as fast as the bus takes the events. */
export class RealTimePlayer implements Player {
  readonly bus: Bus;
  readonly #speed: number;
  /** The recorded time of the event that caused the running code. A handler may run long after the reading. */
  readonly #cause = new AsyncLocalStorage<number>();
  #latest: number;

  constructor(options: BusOptions, start: number, speed: number) {
    this.bus = createBus({
      ...options,
      interceptor: {
        publish: (_event, next) => this.#cause.run(this.recordedTime(), next),
        handle: (_event, _listener, next) => next(),
      },
    });
    this.#latest = start;
    this.#speed = speed;
  }

  recordedTime(): number {
    return this.#cause.getStore() ?? this.#latest;
  }

  async waitFor(work: Promise<unknown>): Promise<void> {
    await work;
  }

  async play(events: AsyncIterable<RecordedEvent>, stop: AbortSignal): Promise<void> {
    const { bus } = this;
    const drain = (): Promise<unknown> => bus.shutdown({ timeoutMs: null });
    stop.addEventListener('abort', () => void drain());
    try {
      if (!stop.aborted) await bus.connect(this.#paced(events, stop, drain));
    } finally {
      await drain();
    }
  }

  /** `onEnd` begins the drain, which spares the wait for the last debounce windows. */
  async *#paced(
    events: AsyncIterable<RecordedEvent>,
    signal: AbortSignal,
    onEnd: () => unknown,
  ): AsyncGenerator<RecordedEvent> {
    let origin: { recorded: number; real: number } | undefined;
    for await (const event of events) {
      if (event.time !== undefined) {
        origin ??= { recorded: event.time, real: performance.now() };
        const early = origin.real + (event.time - origin.recorded) / this.#speed - performance.now();
        if (early >= 1) await sleep(Math.min(early, LONGEST_TIMER_MS), undefined, { signal }).catch(noop);
      }
      if (signal.aborted) return;
      this.#latest = event.time ?? this.#latest;
      yield event;
    }
    onEnd();
  }
}
