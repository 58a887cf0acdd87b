import { noop } from 'rxjs';
import type { Bus } from '../../../bus/bus.js';
import type { BusEvent } from '../../../bus/events.js';
import { internalsOf } from '../../../bus/internals.js';
import { Delivery } from '../../../bus/listening/delivery.js';
import { Listener } from '../../../bus/listening/listener.js';
import { WildcardIndex } from '../../../bus/routing/wildcard-index.js';
import type { Activity } from '../../../bus/stats.js';
import { messageOf } from '../../../support/message-of.js';
import type { EventRecord, Ledger } from './ledger.js';

export class ListenerRecord {
  readonly accounts = new Map<EventRecord, Account>();
  name = '';
  /** Unset for as long as it is being added, though a flow can run its handler by then. */
  listener: Listener | undefined;
  /** The same for its copies in other processes. */
  role = '';
  isRemoved = false;
  /** It was there when its process had started, so the group knows it. */
  isKnown = false;
  readonly #index = new WildcardIndex<true>();

  identify(listener: Listener, role: string): void {
    this.listener = listener;
    this.name = listener.accounts.identity.name;
    this.role = role;
    for (const pattern of listener.patterns) this.#index.add(pattern, true);
  }

  wants(topic: string): boolean {
    return !this.isRemoved && this.#index.match(topic).length > 0;
  }
}

/** One event at one listener. These are counts, because an event can arrive twice. */
export class Account {
  /** In process: the publishes that matched the listener's pattern. */
  due = 0;
  reached = 0;
  /** Those that did not come to nothing at once, as in a `where`. */
  received = 0;
  /** Its steps that have not ended. */
  steps = 0;
  readonly outcomes: Activity[] = [];
  latest: Delivery | undefined;

  constructor(
    readonly listener: ListenerRecord,
    readonly record: EventRecord,
  ) {}

  get name(): string {
    return `'${this.listener.name}' on ${this.record.label}`;
  }

  get unsettled(): number {
    return this.received - this.outcomes.length;
  }
}

/** The part of the ledger that is about one process: its listeners, and what became of each event there. */
export class ProcessLedger {
  readonly listeners = new Map<number, ListenerRecord>();
  /** What begins its lines in a report. */
  readonly prefix: string;
  /** Once the process has died, nothing of it is written down. */
  isClosed = false;
  readonly #ledger: Ledger;
  readonly #worker: number;

  /** @param worker Unset if the check has no `workers`. */
  constructor(ledger: Ledger, worker: number | undefined) {
    this.#ledger = ledger;
    this.#worker = worker ?? 1;
    this.prefix = worker ? `worker ${worker}: ` : '';
  }

  get accounts(): Account[] {
    return [...this.listeners.values()].flatMap(({ accounts }) => [...accounts.values()]);
  }

  watch(bus: Bus): void {
    const { core } = internalsOf(bus).publisher;
    core.joined$.subscribe((member) => member instanceof Listener && this.#watchListener(member));
    bus.activity$.subscribe((activity) => this.#settled(activity));
  }

  log(line: string): void {
    if (!this.isClosed) this.#ledger.log(this.prefix + line);
  }

  account(listener: ListenerRecord, record: EventRecord): Account {
    const account = listener.accounts.get(record) ?? new Account(listener, record);
    listener.accounts.set(record, account);
    return account;
  }

  /** A flow's value that belongs to no event is a delivery that nobody has published. It is entered here. */
  accountOf({ id, name }: { id: number; name: string }, event: BusEvent): Account {
    const listener = Object.assign(this.#recordOf(id), { name });
    const record = this.#ledger.events.get(event.id);
    if (record) return this.account(listener, record);
    const account = this.account(listener, this.#ledger.enter(event, undefined));
    return Object.assign(account, { due: 1, reached: 1, received: 1 });
  }

  #recordOf(id: number): ListenerRecord {
    const record = this.listeners.get(id) ?? new ListenerRecord();
    this.listeners.set(id, record);
    return record;
  }

  #watchListener(listener: Listener): void {
    const { core, accounts, options } = listener;
    const { id, app, name, pattern } = accounts.identity;
    const kind = JSON.stringify([app, name, pattern]);
    const namesakes = [...this.listeners.values()].filter(({ role }) => role.startsWith(kind));
    const record = this.#recordOf(id);
    record.identify(listener, `${kind} ${namesakes.length}`);
    listener.routed.add(() => void (record.isRemoved = core.state !== 'closed'));

    const receive = listener.receive.bind(listener);
    listener.receive = (publication, delivery = new Delivery(publication, accounts)): void => {
      const { event } = publication;
      const published = this.#ledger.events.get(event.id);
      const account = this.account(record, published ?? this.#ledger.enter(event, undefined));
      // An app's timer sends an event to one listener, with no publish.
      if (!published) account.due++;
      account.reached++;
      account.latest = delivery;
      // A throttle sets no timer, so without this one its window could never be seen to end.
      if (options.throttleMs) core.settings.scheduler.schedule(noop, options.throttleMs);
      receive(publication, delivery);
      if (delivery.counted) account.received++;
    };
  }

  #settled(activity: Activity): void {
    if (this.isClosed) return;
    const { listenerId, listener: name, topic, eventId: id, time, outcome } = activity;
    const account = this.accountOf({ id: listenerId, name }, { topic, id, time, data: undefined });
    account.outcomes.push(activity);
    this.#ledger.deliveries.push({ ...activity, data: account.record.event.data, worker: this.#worker });
    this.log(`${account.name}: ${outcome}${'error' in activity ? ` (${messageOf(activity.error)})` : ''}`);
  }
}
