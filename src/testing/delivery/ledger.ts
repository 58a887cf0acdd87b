import { noop, type SchedulerLike } from 'rxjs';
import { messageOf } from '../../support/message-of.js';
import type { BusEvent } from '../../bus/events.js';
import type { Activity, ListenerDetails } from '../../bus/stats.js';
import type { RecordedDelivery } from './test-bus.js';

export interface ListenerRecord {
  readonly details: ListenerDetails;
  readonly isRemoved: () => boolean;
  readonly matches: (topic: string) => boolean;
  readonly isStream: boolean;
  readonly accounts: Map<EventRecord, Account>;
}

export interface EventRecord {
  /** Such as `#2`. A duplicate shares its original's record. */
  readonly label: string;
  readonly event: BusEvent;
  /** The handler that published it, where the platform can tell. */
  readonly by: Account | undefined;
  /** Its publishes that have not settled. */
  unanswered: number;
  /** With which its publisher can cancel it. */
  signal?: AbortSignal;
}

/** One event at one listener. These are counts, because an event can arrive twice. */
export class Account {
  /** Publishes that matched the listener's pattern. */
  due = 0;
  reached = 0;
  /** Those that `where` did not reject. */
  received = 0;
  /** Its steps that have not ended. */
  steps = 0;
  readonly outcomes: Activity[] = [];
  key: unknown;

  constructor(
    readonly listener: ListenerRecord,
    readonly record: EventRecord,
  ) {}

  get name(): string {
    return `'${this.listener.details.name}' on ${this.record.label}`;
  }

  get unsettled(): number {
    return this.received - this.outcomes.length;
  }
}

/** What was seen of one run, kept apart from the bus's own counts so that the two can be compared. */
export class Ledger {
  readonly listeners = new Map<number, ListenerRecord>();
  readonly events = new Map<string, EventRecord>();
  readonly deliveries: RecordedDelivery[] = [];
  readonly timeline: string[] = [];
  /** Enters the listener that is being added. */
  onUnknownListener: () => void = noop;
  readonly #clock: SchedulerLike;
  #shownTime = 0;

  constructor(clock: SchedulerLike) {
    this.#clock = clock;
  }

  get accounts(): Account[] {
    return [...this.listeners.values()].flatMap(({ accounts }) => [...accounts.values()]);
  }

  log(line: string): void {
    const time = this.#clock.now();
    if (time !== this.#shownTime) this.timeline.push(`(${(this.#shownTime = time)} ms)`);
    this.timeline.push(line);
  }

  enter(event: BusEvent, by: Account | undefined): EventRecord {
    const record = { label: `#${this.events.size + 1}`, event, by, unanswered: 0 };
    this.events.set(event.id, record);
    return record;
  }

  account(listenerId: number, eventId: string): Account {
    const listener = this.listeners.get(listenerId)!;
    const record = this.events.get(eventId)!;
    const account = listener.accounts.get(record) ?? new Account(listener, record);
    listener.accounts.set(record, account);
    return account;
  }

  /** A flow's value that belongs to no event is a delivery that nobody has published. It is entered here. */
  accountOfDelivery(listenerId: number, event: BusEvent): Account {
    if (!this.listeners.has(listenerId)) this.onUnknownListener();
    if (this.events.has(event.id)) return this.account(listenerId, event.id);
    this.enter(event, undefined);
    return Object.assign(this.account(listenerId, event.id), { due: 1, reached: 1, received: 1 });
  }

  settled(activity: Activity): void {
    const { listenerId, topic, eventId: id, time } = activity;
    const account = this.accountOfDelivery(listenerId, { topic, id, time, data: undefined });
    account.outcomes.push(activity);
    this.deliveries.push({ ...activity, data: account.record.event.data });
    this.log(
      `${account.name}: ${activity.outcome}${'error' in activity ? ` (${messageOf(activity.error)})` : ''}`,
    );
  }
}
