import { Observable, Subscription, type Subscriber } from 'rxjs';
import { BusWarning } from '../../../bus/errors.js';
import { List } from '../../../support/list.js';
import type { Junction } from './junction.js';
import { post, type BridgePort, type Parcel } from './port.js';

/** How long events wait for the other side's first word before a warning. */
const SILENCE_MS = 10_000;

/** The sending half of a bridge over a port. It keeps within the window that the other side has given. */
export class Sender {
  readonly #waiting = new List<{ parcel: Parcel; subscriber: Subscriber<never> }>();
  readonly #unanswered = new Map<number, Subscriber<never>>();
  #peer: { id: string; window: number } | undefined;
  #count = 0;
  #silence = Subscription.EMPTY;

  constructor(
    private readonly junction: Junction,
    private readonly port: BridgePort,
    private readonly id: string,
  ) {}

  /** Completes when the other side is done with the parcel. Unsubscribing withdraws one that still waits. */
  send(parcel: Parcel, answer: () => void): Observable<never> {
    return new Observable((subscriber) => {
      if (this.#waiting.size === 0 && this.#hasRoom) return this.#post(parcel, subscriber);
      // If a parcel kept its place in one window while it waited for the next, a ring of buses could jam.
      answer();
      const place = this.#waiting.push({ parcel, subscriber });
      this.junction.unsent++;
      if (!this.#peer && this.#waiting.size === 1) this.#silence = this.#warnOfSilence();
      return () => {
        place.unsubscribe();
        this.junction.unsent--;
        if (this.#waiting.size === 0) this.#silence.unsubscribe();
      };
    });
  }

  /** Begins to send to this bridge, which knows nothing of what was sent to another. */
  open(id: string, window: number): void {
    this.#silence.unsubscribe();
    this.#peer = { id, window };
    this.#unanswered.clear();
    this.#postWaiting();
  }

  answered(number: number): void {
    const subscriber = this.#unanswered.get(number);
    this.#unanswered.delete(number);
    this.#postWaiting();
    subscriber?.complete();
  }

  get #hasRoom(): boolean {
    return this.#unanswered.size < (this.#peer?.window ?? 0);
  }

  #postWaiting(): void {
    for (let next; this.#hasRoom && (next = this.#waiting.shift());) this.#post(next.parcel, next.subscriber);
  }

  #post(parcel: Parcel, subscriber: Subscriber<never>): void {
    const number = ++this.#count;
    try {
      post(this.port, { type: 'event', from: this.id, to: this.#peer!.id, number, parcel });
      this.#unanswered.set(number, subscriber);
    } catch (error) {
      subscriber.error(error);
    }
  }

  #warnOfSilence(): Subscription {
    const { bus, internals } = this.junction;
    const message =
      `Events have waited ${SILENCE_MS} ms for the other side of a bridge. ` +
      'Check that it has loaded, and that it calls bridge on its end of the port';
    return bus.scheduler.schedule(() => internals.warn(new BusWarning('bridge-silent', message)), SILENCE_MS);
  }
}
