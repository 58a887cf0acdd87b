import { noop } from 'rxjs';
import { messageOf } from '../../support/message-of.js';
import type { Bus } from '../../bus/bus.js';
import { createBus } from '../../bus/create-bus.js';
import { internalsOf, type BusInternals } from '../../bus/internals.js';
import type { BusEvent } from '../../bus/events.js';
import { settingsFrom, type BusOptions, type Settings } from '../../bus/options.js';
import type { Receipt } from '../../bus/publishing/publication.js';
import type { ListenerIdentity } from '../../bus/stats.js';
import { Runaway, type Violation } from './errors.js';
import { Ledger, type Account, type EventRecord } from './ledger.js';
import { checkBounded } from './promises.js';
import { TrialClock } from './trial-clock.js';
import { watchedListeners } from './watched-listeners.js';

/** Past this, a chain of publishes is taken never to end. */
const MAX_EVENTS = 10_000;

/** A real bus on a virtual clock, which writes all that happens on it in a ledger. */
export class WatchedBus {
  readonly clock = new TrialClock();
  readonly ledger = new Ledger(this.clock);
  readonly bus: Bus;
  readonly internals: BusInternals;
  /** The first broken promise. Thrown on the spot, it would pass for a handler's error. */
  violation: Violation | undefined;
  /** Called at each publish. */
  onPublish: () => void = noop;
  readonly #show: (data: unknown) => string;
  readonly settings: Settings;
  readonly #accountsByRun = new WeakMap<object, Account>();
  #starting: Account | undefined;
  #original: EventRecord | undefined;

  constructor(options: BusOptions, show: (data: unknown) => string) {
    const bus = createBus({
      ...options,
      handlerTimeoutMs: options.handlerTimeoutMs ?? null,
      // Failures are in the timeline. Printed too, they would fill the console, hundreds of runs over.
      onError: options.onError ?? noop,
      onWarning: options.onWarning ?? (({ message }) => this.ledger.log(`warning: ${message}`)),
      stallWarningMs: null,
      scheduler: this.clock,
      interceptor: {
        publish: (event, next, details) => this.#publish(event, next, details?.signal),
        handle: (event, listener, next) => this.#handle(event, listener, next),
      },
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

  /** Publishes as an outsider. There is a record if the bus took the event. */
  publish(topic: string, data: unknown): { receipt: Promise<Receipt>; record: EventRecord | undefined } {
    const position = this.ledger.events.size;
    const receipt = this.bus.publish(topic, data);
    const record = [...this.ledger.events.values()][position];
    return { receipt, record: record?.unanswered ? record : undefined };
  }

  /** Publishes an event again under its first `id` and `time`. */
  repeat(original: EventRecord): Promise<Receipt> {
    this.#original = original;
    return this.bus.publish(original.event.topic, original.event.data);
  }

  /** Ends the streams, and aborts whatever has hung, without waiting for a drain. */
  close(): Promise<unknown> {
    const closed = this.bus.shutdown({ timeoutMs: null });
    this.internals.abortDrain();
    return closed;
  }

  #publish(event: BusEvent, next: () => Promise<Receipt>, signal: AbortSignal | undefined): Promise<Receipt> {
    const { ledger } = this;
    const original = this.#original ?? ledger.events.get(event.id);
    this.#original = undefined;
    this.onPublish();
    if (ledger.events.size >= MAX_EVENTS) {
      this.violation ??= new Runaway(`Live: a chain of publishes has not ended after ${MAX_EVENTS} events`);
      return new Promise(noop);
    }

    if (original) Object.assign(event, { id: original.event.id, time: original.event.time });
    const record = original ?? ledger.enter(event, this.caller);
    if (signal) record.signal = signal;
    const what = `${record.label} ${event.topic} ${this.#show(event.data)}`;
    ledger.log(original ? `${what} arrives again` : `${record.by?.name.concat(': ') ?? ''}publish ${what}`);
    const due = [...ledger.listeners].filter(
      ([, { isRemoved, matches }]) => !isRemoved() && matches(event.topic),
    );
    try {
      const receipt = next();
      for (const [id] of due) ledger.account(id, event.id).due++;
      record.unanswered++;
      void receipt.then(() => record.unanswered--);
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
