import { BusClosedError } from '../errors.js';
import type { TransportHost } from '../transport-link.js';
import type { Connector, LinkParts } from './connector.js';
import { Courier } from './courier.js';
import { TransportError } from './errors.js';
import type { Session } from './session.js';
import type { TransportStats } from './stats.js';
import type { Consumer } from './transport.js';

/** Joins the group on each new connection, and takes messages only while fewer than `prefetch` are out. */
export class Inbox {
  readonly #parts: LinkParts;
  readonly #host: TransportHost;
  readonly #connector: Connector;
  readonly #stats: TransportStats;
  #started: Promise<void> | undefined;
  /** Settles `start`, until the group has been joined once. */
  #answer: ((error?: Error) => void) | undefined;
  #current: { session: Session; courier: Courier; consumer?: Consumer } | undefined;
  #stopped = false;
  /** Whoever waits for anything to change. Each checks its own condition again. */
  readonly #watchers: (() => void)[] = [];

  constructor(parts: LinkParts, host: TransportHost, connector: Connector, stats: TransportStats) {
    this.#parts = parts;
    this.#host = host;
    this.#connector = connector;
    this.#stats = stats;
    connector.changed$.subscribe(() => {
      if (this.#current?.session.error) this.#current.courier.stop();
      if (connector.lastError?.code === 'refused') this.#answer?.(connector.lastError);
      this.#notify();
    });
  }

  get isStarting(): boolean {
    return this.#answer !== undefined;
  }

  /** After a rejection nothing is consumed, and it may be called again. */
  start(): Promise<void> {
    if (this.#started) return this.#started;
    const { settings, scheduler } = this.#parts;
    const { group } = settings;
    const started = (this.#started = new Promise((resolve, reject) => {
      const timer = scheduler.schedule(() => {
        const what =
          group === undefined ? 'the broker was not reached' : `the group '${group}' was not joined`;
        const why = `${what} in ${settings.connectTimeoutMs} ms${this.#connector.excuse}`;
        const error = new TransportError('timeout', `Cannot start: ${why}`);
        this.#answer?.(error);
        // A join that is still under way must not take messages that nobody will read.
        this.#current?.session.end(error);
      }, settings.connectTimeoutMs);
      this.#answer = (error): void => {
        timer.unsubscribe();
        this.#answer = undefined;
        if (!error) return resolve();
        this.#started = undefined;
        reject(error);
        this.#notify();
      };
    }));
    this.#connector.wake();
    void this.#run(group, () => this.#started === started && !this.#stopped);
    return started;
  }

  stop(): void {
    this.#stopped = true;
    this.#answer?.(new BusClosedError('Cannot start: the bus was shut down'));
    const { session, courier, consumer } = this.#current ?? {};
    courier?.stop();
    session?.call(() => consumer?.stop?.()).catch((error: unknown) => session.end(error));
    this.#notify();
  }

  /** Resolves when no message is out. */
  async emptied(): Promise<void> {
    while (this.#stats.unacknowledged > 0) await this.#change();
  }

  /** One loop for all connections, so that handlers run in the async context of `start` and of no publish. */
  async #run(group: string | undefined, isWanted: () => boolean): Promise<void> {
    while (isWanted()) {
      const { session } = this.#connector;
      if (!session) await this.#change();
      else if (group === undefined) return this.#answer?.();
      else await this.#consume(session, group).catch((error: unknown) => session.end(error));
    }
  }

  async #consume(session: Session, group: string): Promise<void> {
    const stats = this.#stats;
    const { prefetch } = this.#parts.settings;
    const courier = new Courier(this.#parts, this.#host, stats, session, group);
    this.#current = { session, courier };
    const consumer = await session.call(() => session.connection.consume(group, prefetch));
    this.#current.consumer = consumer;
    if (this.#stopped) return consumer.stop?.();
    this.#answer?.();

    const done = (): void => {
      stats.unacknowledged--;
      this.#notify();
    };
    const failed = (error: unknown): void => {
      session.end(error);
      done();
    };
    while (!this.#stopped && !session.error) {
      // The messages of an earlier connection count for as long as their handlers run.
      const room = prefetch - stats.unacknowledged;
      if (room <= 0) {
        await this.#change();
        continue;
      }
      for (const message of await session.call(() => consumer.receive(room))) {
        if (this.#stopped || session.error) return;
        stats.received++;
        stats.unacknowledged++;
        courier.carry(message).then(done, failed);
      }
    }
  }

  #change(): Promise<void> {
    return new Promise((resolve) => this.#watchers.push(resolve));
  }

  #notify(): void {
    for (let wake; (wake = this.#watchers.pop());) wake();
  }
}
