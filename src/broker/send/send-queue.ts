import { Alarm } from '../../support/alarm.js';
import { List, type Link } from '../../support/list.js';
import type { BusEvent } from '../../bus/events.js';
import { brokerBackoff } from '../connection/backoff.js';
import { encode } from '../wire/codec.js';
import type { Connector } from '../connection/connector.js';
import type { BrokerContext } from '../context.js';
import { driverError, reworded, TransportError } from '../errors.js';
import type { Session } from '../connection/session.js';
import type { TransportStats } from '../stats.js';
import type { OutgoingMessage } from '../adapter.js';

/** How many sends the driver may hold. One that timed out still counts, so a silent broker cannot fill memory. */
const WINDOW = 1000;

interface Send {
  readonly event: BusEvent;
  readonly message: OutgoingMessage;
  /** When an awaited send fails. A background one has none. */
  readonly deadline: number | undefined;
  readonly resolve: () => void;
  readonly reject: (error: TransportError) => void;
  /** Its places in the lists. It has none among the open ones once it has settled. */
  open: Link<Send> | undefined;
  waiting: Link<Send> | undefined;
  timed: Link<Send> | undefined;
}

interface Batch {
  readonly confirmed: Promise<void>;
  readonly sends: Send[];
}

/** Holds each accepted event until the broker has confirmed it. The bus's `maxBacklog` bounds it. */
export class SendQueue {
  readonly #context: BrokerContext;
  readonly #connector: Connector;
  readonly #stats: TransportStats;
  /** Every unsettled send, in publish order. A new connection gets them all again. */
  readonly #open = new List<Send>();
  /** The awaited ones. They share one timeout, so the first is the next to fail. */
  readonly #timed = new List<Send>();
  /** Those that this connection has yet to be given. */
  #waiting = new List<Send>();
  /** Background sends that this connection failed. */
  #failed: Send[] = [];
  #failedRounds = 0;
  #inFlight = 0;
  /** The latest sends, until they are answered. */
  #batch: Batch | undefined;
  #session: Session | undefined;
  #onQuiet: (() => void) | undefined;
  readonly #deadlineAlarm: Alarm;
  readonly #retryAlarm: Alarm;

  constructor(context: BrokerContext, connector: Connector) {
    this.#context = context;
    this.#connector = connector;
    this.#stats = context.stats;
    this.#deadlineAlarm = new Alarm(context.clock, (now) => this.#expire(now));
    this.#retryAlarm = new Alarm(context.clock, () => this.#retry());
    connector.changed$.subscribe(() => this.#follow());
    connector.beforeRenewal = (): Promise<void> => this.#pause();
  }

  get size(): number {
    return this.#open.size;
  }

  send(event: BusEvent, background: boolean): Promise<void> {
    const { settings } = this.#context;
    const message = { body: encode(event, settings), key: event.key };
    const deadline = background ? undefined : this.#context.clock.now() + settings.sendTimeoutMs;
    return new Promise((resolve, reject) => {
      const send: Send = {
        event,
        message,
        deadline,
        resolve,
        reject,
        open: undefined,
        waiting: undefined,
        timed: undefined,
      };
      send.open = this.#open.push(send);
      send.waiting = this.#waiting.push(send);
      if (deadline !== undefined) {
        send.timed = this.#timed.push(send);
        this.#deadlineAlarm.ringBy(deadline);
      }
      this.#connector.wake();
      this.#pump();
    });
  }

  close(): void {
    const sends = this.#open.toArray().map(({ value }) => value);
    this.#session = undefined;
    this.#retryAlarm.clear();
    const why = `the bus shut down before the broker confirmed it${this.#connector.excuse}`;
    const error = new TransportError('closed', why);
    for (const send of sends) this.#giveUp(send, error);
    this.#reportUnsent(
      sends.filter(({ deadline }) => deadline === undefined),
      why,
    );
  }

  #pause(): Promise<void> {
    return new Promise((resolve) => {
      this.#onQuiet = resolve;
      this.#pump();
    });
  }

  #follow(): void {
    const { session, lastError } = this.#connector;
    if (lastError?.code === 'refused') {
      for (const { value: send } of this.#timed.toArray()) this.#giveUp(send, lastError);
    }
    this.#session = session;
    if (!session) return;
    this.#onQuiet = undefined;
    this.#inFlight = 0;
    this.#batch = undefined;
    this.#failed = [];
    this.#waiting = new List();
    for (const { value: send } of this.#open.toArray()) send.waiting = this.#waiting.push(send);
    this.#pump();
  }

  #pump(): void {
    const session = this.#session;
    if (this.#inFlight === 0) this.#onQuiet?.();
    while (session && !this.#onQuiet && !session.error && this.#inFlight < WINDOW) {
      const send = this.#waiting.shift();
      if (!send) return;
      this.#inFlight++;
      let confirmed: Promise<void>;
      try {
        confirmed = session.connection.send(send.message);
      } catch (error) {
        confirmed = Promise.reject(error);
      }
      // An adapter that batches gives many sends one promise, and they can share one reaction to it.
      if (this.#batch?.confirmed === confirmed) this.#batch.sends.push(send);
      else this.#await(session, (this.#batch = { confirmed, sends: [send] }));
    }
  }

  #await(session: Session, batch: Batch): void {
    batch.confirmed.then(
      () => this.#answered(session, batch, undefined),
      (error: unknown) => this.#answered(session, batch, driverError(this.#context.transport, error)),
    );
  }

  #answered(session: Session, batch: Batch, error: TransportError | undefined): void {
    if (this.#batch === batch) this.#batch = undefined;
    if (session !== this.#session) return;
    this.#inFlight -= batch.sends.length;
    for (const send of batch.sends) {
      if (!send.open) continue;
      if (error) this.#fail(send, error);
      else this.#confirm(send);
    }
    this.#pump();
  }

  #confirm(send: Send): void {
    this.#failedRounds = 0;
    this.#stats.sent++;
    this.#remove(send);
    send.resolve();
  }

  #fail(send: Send, error: TransportError): void {
    const { report } = this.#context;
    if (send.deadline !== undefined || error.code === 'refused') {
      this.#giveUp(send, error);
      if (send.deadline === undefined) this.#reportUnsent([send], error.message);
    } else if (this.#failed.push(send) === 1) {
      this.#retryAlarm.ringBy(
        this.#context.clock.now() + brokerBackoff(++this.#failedRounds, this.#context.clock),
      );
      report.unlessRepeated('send-failed', `A background publish will be tried again. ${error.message}`);
    }
  }

  #retry(): void {
    for (const send of this.#failed.splice(0)) send.waiting = this.#waiting.push(send);
    this.#pump();
  }

  #expire(now: number): void {
    const { settings } = this.#context;
    const why = `the broker did not confirm it in ${settings.sendTimeoutMs} ms${this.#connector.excuse}`;
    for (let send; (send = this.#timed.first?.value);) {
      if (send.deadline! > now) return this.#deadlineAlarm.ringBy(send.deadline!);
      this.#giveUp(send, new TransportError('timeout', why));
    }
  }

  #giveUp(send: Send, why: TransportError): void {
    this.#stats.unsent++;
    this.#remove(send);
    send.reject(reworded(why, `Cannot publish '${send.event.topic}': ${why.message}`));
  }

  #remove(send: Send): void {
    send.open?.unsubscribe();
    send.open = undefined;
    send.waiting?.unsubscribe();
    send.timed?.unsubscribe();
    if (this.#timed.size === 0) this.#deadlineAlarm.clear();
  }

  #reportUnsent(sends: Send[], why: string): void {
    const events = sends.map(({ event }) => event);
    const [first] = events;
    if (!first) return;
    this.#context.report.always(
      'unsent',
      `Background publishes given up: ${events.length}. The first is '${first.topic}' (${first.id}): ${why}`,
      events,
    );
  }
}
