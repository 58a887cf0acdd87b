import { BusClosedError } from '../../bus/errors.js';
import type { Receipt } from '../../bus/publishing/publication.js';
import { BacklogFullError } from '../../engine/errors.js';
import { messageOf } from '../../support/message-of.js';
import type { Case, Duplicate, Input } from './cases.js';
import { Violation } from './errors.js';
import type { EventRecord } from './ledger.js';
import type { Move } from './steps.js';
import type { WatchedBus } from './watched-bus.js';

/** Publishes a case's events in their order, and repeats those that it names. */
export class Arrivals {
  /** The publishes that may be made now. */
  readonly moves: Move[] = [];
  readonly #watched: WatchedBus;
  readonly #events: readonly Input[];
  /** What the bus took of the case's events, by position, and what the code under test published. */
  readonly #given = new Map<number, EventRecord>();
  readonly #caused: EventRecord[] = [];
  readonly #refused = new Set<number>();
  readonly #unused: Set<Duplicate>;

  constructor(watched: WatchedBus, { events, duplicates }: Case) {
    this.#watched = watched;
    this.#events = events;
    this.#unused = new Set(duplicates.map((duplicate) => ({ ...duplicate })));
  }

  get accepted(): Input[] {
    return this.#events.filter((_, index) => !this.#refused.has(index));
  }

  begin(): void {
    this.#watched.onCaused = (record): void => {
      const index = this.#caused.push(record) - 1;
      this.#repeat(({ caused, position }) => (caused && position === index ? record : undefined));
    };
    this.#queue(0);
  }

  /** For a run that is about to end. Positions that it never reached wrap around. Says if there is a move. */
  repeatLate(): boolean {
    const records = this.#caused.length > 0 ? this.#caused : [...this.#given.values()];
    this.#repeat(({ position }) => records[position % records.length]);
    return this.moves.length > 0;
  }

  #queue(index: number): void {
    const event = this.#events[index];
    if (event) this.moves.unshift(() => this.#publish(event, index));
  }

  #publish(event: Input, index: number): void {
    const { receipt, record } = this.#watched.publish(event);
    this.#watch(receipt, () => this.#refused.add(index));
    this.#queue(index + 1);
    if (record) this.#given.set(index, record);
    this.#repeat(({ caused, position }) =>
      !caused && position % this.#events.length === index ? record : undefined,
    );
  }

  #repeat(originalOf: (duplicate: Duplicate) => EventRecord | undefined): void {
    for (const duplicate of this.#unused) {
      const original = originalOf(duplicate);
      if (!original) continue;
      this.#unused.delete(duplicate);
      this.moves.push(() => this.#watch(this.#watched.repeat(original)));
    }
  }

  #watch(receipt: Promise<Receipt>, onRefusal?: () => void): void {
    const watched = this.#watched;
    receipt.catch((cause: unknown) => {
      if (cause instanceof BacklogFullError || cause instanceof BusClosedError) return onRefusal?.();
      // A broker's JSON rules and the user's interceptors may refuse an event. Nothing else may.
      const what =
        (watched.broker ?? watched.settings.interceptor)
          ? 'An event was refused'
          : 'Isolated: a publish rejected';
      watched.violation ??= new Violation(`${what} (${messageOf(cause)})`, { cause });
    });
  }
}
