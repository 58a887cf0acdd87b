import { BusClosedError } from '../../../bus/errors.js';
import type { Receipt } from '../../../bus/publishing/publication.js';
import { BacklogFullError } from '../../../engine/errors.js';
import { messageOf } from '../../../support/message-of.js';
import type { Case, Fault, Input } from '../cases/cases.js';
import { Violation } from '../errors.js';
import type { EventRecord } from '../ledger/ledger.js';
import type { Fleet } from '../workers/fleet.js';
import type { Scene } from './scene.js';

/** Whether a duplicate is of an event that the code under test publishes, and not of one of the case's. */
const isOfCaused = ({ pick }: Fault): boolean => pick % 2 === 1;

/** Publishes a case's events in their order, and repeats those that it names. */
export class Arrivals {
  /** The publishes that may be made now. */
  readonly moves: (() => void)[] = [];
  /** Set while the next event is held back: how many timers may still fire before it. */
  late: { timers: number; release(): void } | undefined;
  readonly #scene: Scene;
  readonly #fleet: Fleet;
  readonly #events: readonly Input[];
  /** What the bus took of the case's events, and what the code under test published. */
  readonly #given: EventRecord[] = [];
  readonly #caused: EventRecord[] = [];
  readonly #refused = new Set<number>();
  readonly #unused: Set<Fault>;
  readonly #lateEvent: Fault | undefined;

  constructor(scene: Scene, fleet: Fleet, { events, schedule }: Case) {
    this.#scene = scene;
    this.#fleet = fleet;
    this.#events = events;
    this.#lateEvent = schedule.faults.find(({ kind }) => kind === 'lateEvent');
    this.#unused = new Set(
      schedule.faults.flatMap((fault) => (fault.kind === 'duplicates' ? { ...fault } : [])),
    );
  }

  get accepted(): Input[] {
    return this.#events.filter((_, index) => !this.#refused.has(index));
  }

  begin(): void {
    this.#fleet.onCaused = (record): void => {
      const index = this.#caused.push(record) - 1;
      this.#repeat((fault) => (isOfCaused(fault) && fault.at === index ? record : undefined));
    };
    this.#queue(0);
  }

  /** For a run that is about to end. Positions that it never reached wrap around. Says if there is a move. */
  repeatLate(): boolean {
    const records = this.#caused.length > 0 ? this.#caused : this.#given;
    this.#repeat(({ at }) => records[at % records.length]);
    return this.moves.length > 0;
  }

  #queue(index: number): void {
    const event = this.#events[index];
    if (!event) return;
    const release = (): void => {
      this.late = undefined;
      this.moves.unshift(() => this.#publish(event, index));
    };
    const fault = this.#lateEvent;
    if (fault && fault.at % this.#events.length === index) this.late = { timers: fault.pick % 3, release };
    else release();
  }

  #publish(event: Input, index: number): void {
    const { receipt, record } = this.#fleet.producer.publishes.publish(event);
    this.#watch(receipt, () => this.#refused.add(index));
    this.#queue(index + 1);
    if (record) this.#given.push(record);
    this.#repeat((fault) =>
      !isOfCaused(fault) && fault.at % this.#events.length === index ? record : undefined,
    );
  }

  #repeat(originalOf: (duplicate: Fault) => EventRecord | undefined): void {
    for (const duplicate of this.#unused) {
      const original = originalOf(duplicate);
      if (!original) continue;
      this.#unused.delete(duplicate);
      this.moves.push(() => this.#watch(this.#fleet.producer.publishes.repeat(original)));
    }
  }

  #watch(receipt: Promise<Receipt>, onRefusal?: () => void): void {
    const { broker, producer } = this.#fleet;
    receipt.catch((cause: unknown) => {
      if (cause instanceof BacklogFullError || cause instanceof BusClosedError) return onRefusal?.();
      // A broker's JSON rules and the user's interceptors may refuse an event. Nothing else may.
      const what =
        (broker ?? producer.settings.interceptor) ? 'An event was refused' : 'Isolated: a publish rejected';
      this.#scene.fail(new Violation(`${what} (${messageOf(cause)})`, { cause }));
    });
  }
}
