import type { SchedulerLike } from 'rxjs';
import type { BusEvent } from '../../../bus/events.js';
import type { RecordedDelivery } from '../../test-bus.js';

export interface EventRecord {
  /** Such as `#2`. A duplicate shares its original's record. */
  readonly label: string;
  readonly event: BusEvent;
  /** The account of the handler that published it, where the platform can tell. */
  readonly by: object | undefined;
  /** Its publishes that have not settled. */
  unanswered: number;
  /** With which its publisher can cancel it. */
  signal?: AbortSignal;
  /** Set when the broker has it: the `role` of each listener that the group then had for it. */
  dueTo?: ReadonlySet<string>;
}

/** What was seen of one run, kept apart from the buses' own counts so that the two can be compared. */
export class Ledger {
  readonly events = new Map<string, EventRecord>();
  readonly deliveries: (RecordedDelivery & { worker: number })[] = [];
  readonly timeline: string[] = [];
  readonly #clock: SchedulerLike;
  readonly #show: (data: unknown) => string;
  #shownTime = 0;

  constructor(clock: SchedulerLike, show: (data: unknown) => string) {
    this.#clock = clock;
    this.#show = show;
  }

  log(line: string): void {
    const time = this.#clock.now();
    if (time !== this.#shownTime) this.timeline.push(`(${(this.#shownTime = time)} ms)`);
    this.timeline.push(line);
  }

  enter(event: BusEvent, by: object | undefined): EventRecord {
    const record = { label: `#${this.events.size + 1}`, event, by, unanswered: 0 };
    this.events.set(event.id, record);
    return record;
  }

  describe({ label, event: { topic, data, key } }: Pick<EventRecord, 'label' | 'event'>): string {
    return `${label} ${topic} ${this.#show(data)}${key === undefined ? '' : ` (key ${key})`}`;
  }

  /** Puts labels in place of the quoted ids in a warning, since those are random. */
  withLabels(text: string): string {
    return text.replaceAll(/"([^"]+)"/g, (quoted, id: string) => this.events.get(id)?.label ?? quoted);
  }
}
