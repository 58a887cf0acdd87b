import { AsyncResource } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { noop, type Subscription } from 'rxjs';
import type { Connection, ConnectionContext, DeadLetterStore } from '../../../broker/adapter.js';
import { brokerBackoff } from '../../../broker/connection/backoff.js';
import { Connector, type ConnectionState } from '../../../broker/connection/connector.js';
import type { BrokerTransport } from '../../../broker/create-transport.js';
import { isDenial, TransportError } from '../../../broker/errors.js';
import { joinShutdown } from '../../../broker/feed-bus.js';
import type { Settings } from '../../../broker/options.js';
import { retryDelay } from '../../../broker/receive/retry-rules.js';
import { Reporter } from '../../../broker/reporter.js';
import { decode } from '../../../broker/wire/codec.js';
import { writeLetter } from '../../../broker/wire/letter.js';
import { SET_ASIDE } from '../../../broker/wire/record.js';
import type { Bus } from '../../../bus/bus.js';
import { BusClosedError, BusWarning } from '../../../bus/errors.js';
import { internalsOf, type BusInternals } from '../../../bus/internals.js';
import { BacklogFullError } from '../../../engine/errors.js';
import { Clock } from '../../../support/clock.js';
import { messageOf } from '../../../support/message-of.js';
import { Claims, type ClaimedRow } from './claims.js';
import { OwnConnection, type OutboxConfig } from './own-connection.js';
import { connectionOver, GROUP, tableTransport } from './table-transport.js';

/** What became of the rows of one batch. A row that is in none of the lists was not tried. */
interface BatchResult {
  readonly sent: ClaimedRow[];
  /** The broker or the bus failed them, through no fault of theirs. At most one of each key. */
  readonly stalled: ClaimedRow[];
  readonly unsendable: { row: ClaimedRow; error: unknown }[];
}

/** One list for each key, in order, and one for each row without a key. */
function linesOf(rows: ClaimedRow[]): ClaimedRow[][] {
  const lines = new Map<unknown, ClaimedRow[]>();
  for (const row of rows) {
    const line = lines.get(row.key ?? row);
    if (line) line.push(row);
    else lines.set(row.key ?? row, [row]);
  }
  return [...lines.values()];
}

/** An event has its own origin. The span or the handler in which a relay was started must not take its place. */
const atTopLevel = AsyncResource.bind((work: () => Promise<void>) => work());

/** The relay of a bus with a transport: it publishes rows, and deletes those that the broker confirms. */
export class Sender {
  readonly #bus: Bus;
  readonly #internals: BusInternals;
  readonly #config: OutboxConfig;
  readonly #settings: Settings;
  readonly #report: Reporter;
  readonly #connector: Connector;
  readonly #watch: Subscription;
  readonly #stopping = new AbortController();
  #claims: Claims | undefined;
  /** Resolves when the work on the latest connection has ended. */
  #sending = Promise.resolve();
  #brokerStatus: ConnectionState['status'] = 'connected';

  constructor(bus: Bus, config: OutboxConfig, settings: Settings) {
    const internals = internalsOf(bus);
    const { scheduler } = bus;
    this.#bus = bus;
    this.#internals = internals;
    this.#config = config;
    this.#settings = settings;
    this.#report = new Reporter({ scheduler, warn: (warning) => internals.warn(warning) });

    // The usual codes of a connection would pass for the broker's.
    const warn = ({ message }: BusWarning): void =>
      internals.warn(new BusWarning('outbox-unreachable', message));
    const transport = {
      ...tableTransport(config),
      connect: (context: ConnectionContext) => this.#connect(context),
    };
    const parts = {
      transport,
      settings,
      scheduler,
      clock: new Clock(scheduler),
      report: new Reporter({ scheduler, warn }),
    };
    this.#connector = new Connector(parts, () => true, noop);

    this.#watch = joinShutdown(bus, { stop: () => void this.stop(), close: () => this.#close() });
    this.#watch.add(
      (internals.transport as Partial<BrokerTransport>).state$?.subscribe(({ status }) => {
        this.#brokerStatus = status;
        this.#claims?.wake();
      }),
    );
    this.#connector.wake();
  }

  /** Waits for the sends that have begun, and gives back the other rows. */
  async stop(): Promise<void> {
    this.#stopping.abort();
    this.#claims?.wake();
    await this.#sending;
    await this.#close();
  }

  /** The bus's shutdown waits until what was sent is deleted, but not for long. */
  async #close(): Promise<void> {
    await this.#connector.close(this.#sending);
    this.#watch.unsubscribe();
  }

  get #isStopped(): boolean {
    return this.#stopping.signal.aborted;
  }

  async #connect(context: ConnectionContext): Promise<Connection> {
    // A send of the last connection's must not land among the repeats of its key.
    await this.#sending;
    const own = await OwnConnection.open(this.#config, context);
    await this.#warnOfLanes(own);
    // A dead letter that no listener failed is replayed among the events that are set aside.
    const takeReplays = own.batched<void>(async (query) => {
      const moved = await query(
        `UPDATE ${own.schema}.outbox SET lane = '' WHERE lane <> '' AND lane = $1 AND state = 'ready' RETURNING true`,
        [SET_ASIDE],
      );
      if (moved.length > 0) this.#claims?.wake();
    });
    const claims = (this.#claims = await Claims.open(own, () => void takeReplays().catch(context.lost)));
    const connection = connectionOver(own);
    const sendAll = (): Promise<void> => this.#sendAll(claims, connection.deadLetters(GROUP), context.signal);
    this.#sending = atTopLevel(sendAll).catch((error: unknown) => {
      if (this.#isStopped)
        this.#report.always(
          'outbox-unreachable',
          `The relay's last events may be sent again. ${messageOf(error)}`,
        );
      context.lost(error);
    });
    return connection;
  }

  /** Such a row is for one listener alone, and a broker would give it to all. */
  async #warnOfLanes(own: OwnConnection): Promise<void> {
    const found = await own.query(
      `SELECT FROM ${own.schema}.outbox WHERE lane <> '' AND lane <> $1 LIMIT 1`,
      [SET_ASIDE],
    );
    if (found.length === 0) return;
    this.#report.unlessRepeated(
      'outbox-lanes',
      'The outbox has events that were left for single listeners, which outbox.depth() lists. ' +
        'Only a relay on a bus with no transport hands those over. Run one until they are gone, or call forgetListener',
    );
  }

  /**
   * A stalled row holds back its key until the pause is over. Meanwhile the other keys go on, unless they
   * stall too, which shows that the broker takes nothing.
   */
  async #sendAll(claims: Claims, letters: DeadLetterStore, connected: AbortSignal): Promise<void> {
    let stalled: ClaimedRow[] = [];
    let pause: Promise<void> | undefined;
    let pauses = 0;

    while (!this.#isStopped) {
      await claims.changed();
      connected.throwIfAborted();
      // Rows are left to the relays that do reach the broker.
      if (this.#isStopped || this.#brokerStatus === 'reconnecting') continue;
      // The other half of the backlog is left to the application's own publishes.
      const size = Math.min(this.#settings.prefetch, Math.ceil(this.#internals.backlog.limit / 2));
      const rows = await claims.take(size, stalled);
      const result = await this.#send(rows, connected);
      await this.#store(claims, letters, rows, result);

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
    const sendLine = async (line: ClaimedRow[]): Promise<void> => {
      for (const row of line) {
        if (this.#isStopped || connected.aborted) return;
        try {
          const { topic, data, id, source, time, extensions, key } = decode(Buffer.from(row.body), Date.now);
          await this.#bus.publish(topic, data, { id, source, time, extensions, key });
          result.sent.push(row);
        } catch (error) {
          if (this.#isOutage(error)) return this.#stall(result, row, error);
          result.unsendable.push({ row, error });
        }
      }
    };
    await Promise.all(linesOf(rows).map(sendLine));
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
    claims: Claims,
    letters: DeadLetterStore,
    rows: ClaimedRow[],
    { sent, unsendable }: BatchResult,
  ): Promise<void> {
    const fail = async (row: ClaimedRow, cause: unknown): Promise<void> => {
      const attempts = row.failedSends + 1;
      const error = messageOf(cause);
      const delayMs = retryDelay(attempts, cause, this.#settings);
      if (delayMs !== undefined) {
        this.#report.unlessRepeated('outbox-unsendable', `An event of the outbox was put off. ${error}`);
        return claims.putOff(row, delayMs);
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
