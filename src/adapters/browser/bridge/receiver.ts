import { asapScheduler, auditTime, interval, Subscription } from 'rxjs';
import { List } from '../../../support/list.js';
import type { Junction } from './junction.js';
import { post, type BridgePort, type Message } from './port.js';

type Arrival = Extract<Message, { type: 'event' }>;

const MAX_WINDOW = 100;

/** How long nothing may come in, while events wait to go out, before that counts as a jam. */
const JAM_MS = 1000;

/**
 * The receiving half of a bridge over a port. Events come in while the backlog is under half of its limit,
 * and otherwise wait here, which stops the other side once its window is full.
 *
 * Two buses can each be that full of events for the other. So in a jam the ceiling rises to just above the
 * backlog. That lets one event in, whose answer makes room on the other side.
 */
export class Receiver {
  /** Small enough that what handlers publish in reply to a whole window still fits the backlog. */
  readonly window: number;
  readonly #waiting = new List<Arrival>();
  #running = 0;
  #raisedCeiling = 0;
  #wakeUp = Subscription.EMPTY;
  #onStopped: (() => void) | undefined;

  constructor(
    private readonly junction: Junction,
    private readonly port: BridgePort,
  ) {
    this.window = Math.min(MAX_WINDOW, Math.ceil(junction.internals.backlog.limit / 4));
  }

  take(arrival: Arrival): void {
    if (this.#onStopped) return;
    this.#waiting.push(arrival);
    this.#admit();
  }

  /** Lets no more events in, and calls back when those that are in have been answered. */
  stop(onStopped: () => void): void {
    this.#onStopped = onStopped;
    this.#wakeUp.unsubscribe();
    while (this.#waiting.shift());
    if (this.#running === 0) onStopped();
  }

  #admit(): void {
    for (let arrival; this.#hasRoom() && (arrival = this.#waiting.shift());) {
      this.#wakeUp.unsubscribe();
      this.#deliver(arrival);
    }
    if (this.#waiting.size > 0 && this.#wakeUp.closed) this.#wakeUp = this.#awaitRoom();
  }

  #hasRoom(): boolean {
    const { size, limit } = this.junction.internals.backlog;
    if (size < limit / 2) this.#raisedCeiling = 0;
    return size < Math.max(limit / 2, this.#raisedCeiling);
  }

  #awaitRoom(): Subscription {
    const { bus, internals } = this.junction;
    const { backlog, workEnded$ } = internals;
    const wakeUp = workEnded$.pipe(auditTime(0, asapScheduler)).subscribe(() => this.#admit());
    wakeUp.add(
      interval(JAM_MS, bus.scheduler).subscribe(() => {
        // Handlers can fill a backlog to twice its limit, and that must not be the end of it either.
        if (this.junction.unsent > 0) this.#raisedCeiling = Math.min(backlog.size + 1, 3 * backlog.limit);
        this.#admit();
      }),
    );
    return wakeUp;
  }

  #deliver({ from, number, parcel }: Arrival): void {
    let isAnswered = false;
    this.#running++;
    this.junction.deliver(this.port, parcel, () => {
      if (isAnswered) return;
      isAnswered = true;
      post(this.port, { type: 'done', to: from, number });
      if (--this.#running === 0) this.#onStopped?.();
    });
  }
}
