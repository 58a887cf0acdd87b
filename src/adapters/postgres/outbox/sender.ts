import { setTimeout as sleep } from 'node:timers/promises';
import { noop } from 'rxjs';
import type { Bus } from '../../../bus/bus.js';
import { BusClosedError } from '../../../bus/errors.js';
import { internalsOf, type BusInternals } from '../../../bus/internals.js';
import { backoff, brokerBackoff } from '../../../broker/connection/backoff.js';
import { decode } from '../../../broker/wire/codec.js';
import type { ConnectionState } from '../../../broker/connection/connector.js';
import type { BrokerTransport } from '../../../broker/create-transport.js';
import { isDenial, TransportError } from '../../../broker/errors.js';
import { joinShutdown } from '../../../broker/feed-bus.js';
import { writeLetter } from '../../../broker/wire/letter.js';
import type { Settings } from '../../../broker/options.js';
import { Reporter } from '../../../broker/reporter.js';
import { CLOSE_TIMEOUT_MS } from '../../../broker/connection/session.js';
import { BacklogFullError } from '../../../engine/errors.js';
import { messageOf } from '../../../support/message-of.js';
import { Claims, type ClaimedRow } from './claims.js';
import { OwnConnection, type OutboxConfig } from './own-connection.js';
import { deadLetterStore } from './table-transport.js';

/** What became of the rows of one batch. A row that is in none of the lists was not tried. */
interface BatchResult {
  readonly sent: ClaimedRow[];
  /** The broker or the bus failed them, through no fault of theirs. At most one of each key. */
  readonly stalled: ClaimedRow[];
  readonly unsendable: { row: ClaimedRow; error: unknown }[];
}

/** One list for each key, in order, and one for each row without a key. */
function lanesOf(rows: ClaimedRow[]): ClaimedRow[][] {
  const lanes = new Map<unknown, ClaimedRow[]>();
  for (const row of rows) {
    const lane = lanes.get(row.key ?? row);
    if (lane) lane.push(row);
    else lanes.set(row.key ?? row, [row]);
  }
  return [...lanes.values()];
}

/** The relay of a bus with a transport: it publishes rows, and deletes those that the broker confirms. */
export class Sender {
  readonly #bus: Bus;
  readonly #internals: BusInternals;
  readonly #config: OutboxConfig;
  readonly #settings: Settings;
  readonly #report: Reporter;
  readonly #stopping = new AbortController();
  readonly #ended: Promise<void>;
  #claims: Claims | undefined;
  /** Ends the present connection. */
  #life: AbortController | undefined;
  #brokerStatus: ConnectionState['status'] = 'connected';
  /** Connections to the database that have failed since the last batch. */
  #failures = 0;

  constructor(bus: Bus, config: OutboxConfig, settings: Settings) {
    const internals = internalsOf(bus);
    this.#bus = bus;
    this.#internals = internals;
    this.#config = config;
    this.#settings = settings;
    this.#report = new Reporter({ scheduler: bus.scheduler, warn: (warning) => internals.warn(warning) });

    const watch = joinShutdown(bus, { stop: () => void this.stop(), close: () => this.#close() });
    watch.add(
      (internals.transport as Partial<BrokerTransport>).state$?.subscribe(({ status }) => {
        this.#brokerStatus = status;
        this.#claims?.wake();
      }),
    );
    this.#ended = this.#keepConnected().finally(() => watch.unsubscribe());
  }

  /** Waits for the sends that have begun, and gives back the other rows. */
  stop(): Promise<void> {
    this.#stopping.abort();
    this.#claims?.wake();
    return this.#ended;
  }

  /** The bus's shutdown waits until what was sent is deleted, but not for long. */
  async #close(): Promise<void> {
    const giveUp = (): void => this.#life?.abort(new Error(`no answer in ${CLOSE_TIMEOUT_MS} ms`));
    const timer = setTimeout(giveUp, CLOSE_TIMEOUT_MS);
    await this.#ended;
    clearTimeout(timer);
  }

  get #isStopped(): boolean {
    return this.#stopping.signal.aborted;
  }

  async #keepConnected(): Promise<void> {
    while (!this.#isStopped) {
      try {
        await this.#useOneConnection();
      } catch (error) {
        const next = this.#isStopped
          ? "The relay's last events may be sent again"
          : 'The relay will try again';
        this.#report.unlessRepeated('outbox-unreachable', `${next}. ${messageOf(error)}`);
        await sleep(brokerBackoff(++this.#failures), undefined, this.#stopping).catch(noop);
      }
    }
  }

  async #useOneConnection(): Promise<void> {
    const life = (this.#life = new AbortController());
    const context = { signal: life.signal, lost: (error: unknown): void => life.abort(error) };
    try {
      const connection = await this.#unlessStopped(OwnConnection.open(this.#config, context));
      const claims = connection && (await this.#unlessStopped(Claims.open(connection)));
      if (!claims) return;
      this.#claims = claims;
      await this.#sendAll(connection, claims);
    } catch (error) {
      throw life.signal.reason ?? error;
    } finally {
      life.abort();
    }
  }

  /** A database that does not answer must not hold up `stop` before anything has been claimed. */
  #unlessStopped<T>(work: Promise<T>): Promise<T | undefined> {
    const { signal } = this.#stopping;
    return new Promise((resolve, reject) => {
      const giveUp = (): void => resolve(undefined);
      signal.addEventListener('abort', giveUp);
      void work.then(resolve, reject).finally(() => signal.removeEventListener('abort', giveUp));
    });
  }

  /**
   * A stalled row holds back its key until the pause is over. Meanwhile the other keys go on, unless they
   * stall too, which shows that the broker takes nothing.
   */
  async #sendAll(connection: OwnConnection, claims: Claims): Promise<void> {
    let stalled: ClaimedRow[] = [];
    let pause: Promise<void> | undefined;
    let pauses = 0;

    while (!this.#isStopped) {
      await claims.changed();
      connection.context.signal.throwIfAborted();
      // Rows are left to the relays that do reach the broker.
      if (this.#isStopped || this.#brokerStatus === 'reconnecting') continue;
      // The other half of the backlog is left to the application's own publishes.
      const size = Math.min(this.#settings.prefetch, Math.ceil(this.#internals.backlog.limit / 2));
      const rows = await claims.take(size, stalled);
      const result = await this.#send(rows, connection.context.signal);
      await this.#store(connection, claims, rows, result);
      this.#failures = 0;

      if (result.stalled.length === 0) {
        if (!pause) pauses = 0;
        continue;
      }
      stalled.push(...result.stalled);
      if (pause && result.sent.length === 0) await pause;
      else {
        pause ??= sleep(brokerBackoff(++pauses), undefined, this.#stopping)
          .catch(noop)
          .then(() => {
            stalled = [];
            pause = undefined;
            claims.wake();
          });
      }
    }
  }

  /** Keys go side by side. Within a key each row waits for the last one's confirmation, so none overtakes. */
  async #send(rows: ClaimedRow[], connected: AbortSignal): Promise<BatchResult> {
    const result: BatchResult = { sent: [], stalled: [], unsendable: [] };
    const sendLane = async (lane: ClaimedRow[]): Promise<void> => {
      for (const row of lane) {
        if (this.#isStopped || connected.aborted) return;
        try {
          const { event, key } = decode(Buffer.from(row.body), Date.now);
          const { topic, data, id, source, time, extensions } = event;
          await this.#bus.publish(topic, data, { id, source, time, extensions, key });
          result.sent.push(row);
        } catch (error) {
          if (this.#isOutage(error)) return this.#stall(result, row, error);
          result.unsendable.push({ row, error });
        }
      }
    };
    await Promise.all(lanesOf(rows).map(sendLane));
    return result;
  }

  /** A refusal is the row's own fault, unless it is the connection or the user that the broker refuses. */
  #isOutage(error: unknown): boolean {
    if (error instanceof TransportError)
      return error.code !== 'refused' || isDenial(error) || this.#brokerStatus !== 'connected';
    return error instanceof BacklogFullError || error instanceof BusClosedError;
  }

  #stall({ stalled }: BatchResult, row: ClaimedRow, error: unknown): void {
    if (stalled.push(row) > 1 || this.#isStopped) return;
    this.#report.unlessRepeated('outbox-stalled', `The relay will try again. ${messageOf(error)}`);
  }

  async #store(
    connection: OwnConnection,
    claims: Claims,
    rows: ClaimedRow[],
    { sent, unsendable }: BatchResult,
  ): Promise<void> {
    const { maxDeliveries, redeliveryDelayMs, maxRedeliveryDelayMs } = this.#settings;
    const letters = deadLetterStore(connection);
    const fail = async (row: ClaimedRow, cause: unknown): Promise<void> => {
      const attempts = row.failedSends + 1;
      const error = messageOf(cause);
      if (attempts < maxDeliveries) {
        this.#report.unlessRepeated('outbox-unsendable', `An event of the outbox was put off. ${error}`);
        return claims.putOff(row, backoff(attempts, redeliveryDelayMs, maxRedeliveryDelayMs));
      }
      const details = { error, cause, attempts, time: Date.now() };
      await letters.add(writeLetter({ body: Buffer.from(row.body) }, details, (text) => text));
      await claims.remove(row);
      this.#report.always('dead-letter', `An event of the outbox became a dead letter. ${error}`);
    };

    const settled = new Set([...sent, ...unsendable.map(({ row }) => row)]);
    await Promise.all([
      ...sent.map(claims.remove),
      ...unsendable.map(({ row, error }) => fail(row, error)),
      ...rows.filter((row) => !settled.has(row)).map(claims.release),
    ]);
  }
}
