import { noop } from 'rxjs';
import { messageOf } from '../../support/message-of.js';
import type { Bus } from '../../bus/bus.js';
import { createBus } from '../../bus/create-bus.js';
import { internalsOf, type BusInternals } from '../../bus/internals.js';
import type { BusEvent } from '../../bus/events.js';
import { compose } from '../../bus/interceptor.js';
import { settingsFrom, type BusOptions, type Settings } from '../../bus/options.js';
import type { Receipt } from '../../bus/publishing/publication.js';
import type { ListenerIdentity } from '../../bus/stats.js';
import { faultsOf } from '../../broker/faults.js';
import type { Settings as BrokerSettings } from '../../broker/options.js';
import type { Input } from './cases.js';
import { Runaway, type Violation } from './errors.js';
import { Ledger, type Account, type EventRecord } from './ledger.js';
import { checkBounded } from './promises.js';
import { TrialBroker } from './trial-broker.js';
import { TrialClock } from './trial-clock.js';
import { watchedListeners } from './watched-listeners.js';

/** Past this, a chain of publishes is taken never to end. */
const MAX_EVENTS = 10_000;

interface OwnPublish {
  readonly isRepeat: boolean;
  record?: EventRecord;
}

/** A real bus on a virtual clock, which writes all that happens on it in a ledger. */
export class WatchedBus {
  readonly clock = new TrialClock();
  readonly ledger = new Ledger(this.clock);
  readonly bus: Bus;
  readonly internals: BusInternals;
  readonly broker: TrialBroker | undefined;
  /** The first broken promise. Thrown on the spot, it would pass for a handler's error. */
  violation: Violation | undefined;
  /** Called at each publish. */
  onPublish: () => void = noop;
  /** Called for each new event that the bus takes from the code under test. */
  onCaused: (record: EventRecord) => void = noop;
  beforeAcknowledgement: () => Promise<void> = () => Promise.resolve();
  readonly #show: (data: unknown) => string;
  readonly settings: Settings;
  readonly #accountsByRun = new WeakMap<object, Account>();
  #starting: Account | undefined;
  /** Set while the check itself publishes, until that reaches the bus. */
  #own: OwnPublish | undefined;

  constructor(options: BusOptions, show: (data: unknown) => string, brokerSettings?: BrokerSettings) {
    const users = compose([options.interceptor ?? []].flat());
    this.broker =
      brokerSettings &&
      new TrialBroker(brokerSettings, {
        turn: () => this.beforeAcknowledgement(),
        redelivered: (id) => this.ledger.log(`${this.#describe(this.ledger.events.get(id)!)} arrives again`),
      });
    const bus = createBus({
      ...options,
      handlerTimeoutMs: options.handlerTimeoutMs ?? null,
      // Failures are in the timeline. Printed too, they would fill the console, hundreds of runs over.
      onError: options.onError ?? noop,
      onWarning:
        options.onWarning ??
        // The check itself cuts the connection, and says so.
        (({ code, message }) => code !== 'disconnected' && this.ledger.log(`warning: ${message}`)),
      stallWarningMs: null,
      scheduler: this.clock,
      transport: this.broker?.transport,
      // The ledger has an event as the user's interceptors leave it, and a handler from before they run.
      interceptor: [
        { handle: (event, listener, next) => this.#handle(event, listener, next) },
        {
          ...users,
          // A duplicate is made on the way, so its publisher's interceptors do not see it.
          publish: (event, next, details) =>
            this.#own?.isRepeat ? next() : users.publish(event, next, details),
        },
        { publish: (event, next, details) => this.#publish(event, next, details?.signal) },
      ],
    });
    bus.activity$.subscribe((activity) => this.ledger.settled(activity));
    this.#show = show;
    this.settings = settingsFrom(options);
    this.internals = internalsOf(bus);
    this.bus = { ...bus, ...watchedListeners(bus, this.ledger) };
  }

  /** The handler that the calling code runs within. Without an ambient context, known only as it starts. */
  get caller(): Account | undefined {
    const run = this.internals.caller;
    return (run && this.#accountsByRun.get(run)) ?? this.#starting;
  }

  /** It is also true in a flow's `project`, which has no account. */
  get isInHandler(): boolean {
    return !!(this.internals.caller ?? this.#starting);
  }

  /** Publishes as an outsider. There is a record if the bus took the event. */
  publish({ topic, data, extensions }: Input): {
    receipt: Promise<Receipt>;
    record: EventRecord | undefined;
  } {
    const own: OwnPublish = (this.#own = { isRepeat: false });
    const receipt = this.bus.publish(topic, data, { extensions });
    this.#own = undefined;
    return { receipt, record: own.record };
  }

  /** Publishes an event again, with all that it had the first time. */
  repeat({ event: { topic, data, id, time, source, extensions } }: EventRecord): Promise<Receipt> {
    this.#own = { isRepeat: true };
    return this.bus.publish(topic, data, { id, time, source, extensions });
  }

  /** Ends the streams, and aborts whatever has hung, without waiting for a drain. */
  close(): Promise<unknown> {
    // Nothing moves any more, so a connection could not close in good order.
    if (this.broker) faultsOf(this.broker.transport).crash();
    const closed = this.bus.shutdown({ timeoutMs: null });
    this.internals.abortDrain();
    return closed;
  }

  #describe({ label, event }: EventRecord): string {
    return `${label} ${event.topic} ${this.#show(event.data)}`;
  }

  #publish(event: BusEvent, next: () => Promise<Receipt>, signal: AbortSignal | undefined): Promise<Receipt> {
    const { ledger } = this;
    const original = ledger.events.get(event.id);
    const own = this.#own;
    this.#own = undefined;
    this.onPublish();
    if (ledger.events.size >= MAX_EVENTS) {
      this.violation ??= new Runaway(`Live: a chain of publishes has not ended after ${MAX_EVENTS} events`);
      return new Promise(noop);
    }

    const record = original ?? ledger.enter(event, this.caller);
    if (signal) record.signal = signal;
    const what = this.#describe({ ...record, event });
    ledger.log(original ? `${what} arrives again` : `${record.by?.name.concat(': ') ?? ''}publish ${what}`);
    const due = [...ledger.listeners].filter(
      ([, { isRemoved, matches }]) => !isRemoved() && matches(event.topic),
    );
    try {
      const receipt = next();
      for (const [id] of due) ledger.account(id, event.id).due++;
      record.unanswered++;
      const answered = (): number => record.unanswered--;
      receipt.then(answered, answered);
      if (own) own.record = record;
      else if (!original) this.onCaused(record);
      return receipt;
    } catch (error) {
      ledger.log(`${record.label} is refused (${messageOf(error)})`);
      throw error;
    }
  }

  #handle(event: BusEvent, { id }: ListenerIdentity, next: () => unknown): unknown {
    const account = this.ledger.accountOfDelivery(id, event);
    const run = this.internals.caller;
    if (run) this.#accountsByRun.set(run, account);
    this.violation ??= checkBounded(this.bus, this.settings);
    this.ledger.log(`${account.name}: starts`);
    const outer = this.#starting;
    this.#starting = account;
    try {
      return next();
    } finally {
      this.#starting = outer;
    }
  }
}
