import { noop } from 'rxjs';
import type { Bus } from '../../../bus/bus.js';
import type { BusEvent } from '../../../bus/events.js';
import { compose, type Interceptor } from '../../../bus/interceptor.js';
import { internalsOf } from '../../../bus/internals.js';
import type { BusOptions } from '../../../bus/options.js';
import { optionsOf } from '../../../bus/publishing/item.js';
import type { Receipt } from '../../../bus/publishing/publication.js';
import { messageOf } from '../../../support/message-of.js';
import type { Input } from '../cases/cases.js';
import { Runaway } from '../errors.js';
import type { EventRecord } from '../ledger/ledger.js';
import type { Account, ProcessLedger } from '../ledger/process-ledger.js';
import type { Scene } from '../run/scene.js';

/** Past this, a chain of publishes is taken never to end. */
const MAX_EVENTS = 10_000;

interface Publisher {
  readonly bus: Bus;
  readonly ledger: ProcessLedger;
  readonly caller: Account | undefined;
  readonly isCutOff: boolean;
  run<T>(work: () => T): T;
}

interface OwnPublish {
  readonly isRepeat: boolean;
  record?: EventRecord;
}

/** Enters the publishes of one process in the ledger, and makes the check's own. */
export class Publishes {
  readonly #scene: Scene;
  readonly #process: Publisher;
  readonly #onPublished: (record: EventRecord) => void;
  /** Set while the check itself publishes, until that reaches the bus. */
  #own: OwnPublish | undefined;

  constructor(scene: Scene, process: Publisher, onPublished: (record: EventRecord) => void) {
    this.#scene = scene;
    this.#process = process;
    this.#onPublished = onPublished;
  }

  interceptorsAround(given: BusOptions['interceptor']): Partial<Interceptor>[] {
    const users = compose([given ?? []].flat());
    return [
      {
        ...users,
        // A duplicate is made on the way, so its publisher's interceptors do not see it.
        publish: (event, next, details) =>
          this.#own?.isRepeat ? next() : users.publish(event, next, details),
      },
      { publish: (event, next, details) => this.#enter(event, next, details?.signal) },
    ];
  }

  /** Publishes as an outsider. There is a record if the bus took the event. */
  publish(input: Input): { receipt: Promise<Receipt>; record: EventRecord | undefined } {
    const own: OwnPublish = { isRepeat: false };
    return { receipt: this.#publish(input, own), record: own.record };
  }

  /** Publishes an event again, with all that it had the first time. */
  repeat({ event }: EventRecord): Promise<Receipt> {
    return this.#publish(event, { isRepeat: true });
  }

  #publish(input: Input, own: OwnPublish): Promise<Receipt> {
    const process = this.#process;
    this.#own = own;
    const receipt = process.run(() =>
      process.bus.publish(input.topic, input.data, optionsOf('publish', 'event', input)),
    );
    this.#own = undefined;
    return receipt;
  }

  #enter(event: BusEvent, next: () => Promise<Receipt>, signal: AbortSignal | undefined): Promise<Receipt> {
    const scene = this.#scene;
    const { bus, ledger, caller, isCutOff } = this.#process;
    const original = scene.ledger.events.get(event.id);
    const own = this.#own;
    this.#own = undefined;
    if (isCutOff) return new Promise(noop);
    if (scene.ledger.events.size >= MAX_EVENTS) {
      scene.fail(new Runaway(`Live: a chain of publishes has not ended after ${MAX_EVENTS} events`));
      return new Promise(noop);
    }
    scene.onPublish();

    const record = original ?? scene.ledger.enter(event, caller);
    if (signal) record.signal = signal;
    const what = scene.ledger.describe({ label: record.label, event });
    ledger.log(original ? `${what} arrives again` : `${caller?.name.concat(': ') ?? ''}publish ${what}`);
    const listeners = internalsOf(bus).transport ? [] : [...ledger.listeners.values()];
    const due = listeners.filter((listener) => listener.wants(event.topic));
    try {
      const receipt = next();
      for (const listener of due) ledger.account(listener, record).due++;
      record.unanswered++;
      const answered = (): number => record.unanswered--;
      receipt.then(answered, answered);
      if (own) own.record = record;
      else if (!original) this.#onPublished(record);
      return receipt;
    } catch (error) {
      ledger.log(`${record.label} is refused (${messageOf(error)})`);
      throw error;
    }
  }
}
