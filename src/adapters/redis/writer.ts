import type { Redis } from 'ioredis';
import type { ConnectionContext } from '../../broker/adapter.js';
import { batched, classify, type Config } from './client.js';
import { writeFields, type Content } from './entry.js';
import type { Argument } from './group.js';
import { APPEND } from './scripts/stream.js';

/** The connection answers nothing else while it waits for replicas. */
const REPLICA_TIMEOUT_MS = 1000;

/** Adds entries to the stream. */
export class Writer {
  /** Adds an event. Those of one tick go together. */
  readonly append: (body: string) => Promise<void>;
  readonly #client: Redis;
  readonly #config: Config;
  readonly #context: ConnectionContext;
  /** Too few replicas answered the latest wait. */
  #isShort = false;
  #waiting: Promise<void> | undefined;

  constructor(client: Redis, config: Config, context: ConnectionContext) {
    this.#client = client;
    this.#config = config;
    this.#context = context;
    this.append = batched((bodies) => this.#write('eval', [APPEND, 1, config.stream, ...bodies]));
  }

  add(content: Content): Promise<void> {
    return this.#write('xadd', [this.#config.stream, '*', ...writeFields(content)]);
  }

  async #write(command: string, args: Argument[]): Promise<void> {
    // Each try would otherwise leave another copy on the primary.
    if (this.#isShort) await this.#replicated();
    await this.#call(command, args);
    if (this.#config.replicas > 0) await this.#replicated();
  }

  /** Replies come in order, so a wait that is still open was sent after every write that has been answered. */
  #replicated(): Promise<void> {
    const { replicas } = this.#config;
    return (this.#waiting ??= this.#call('wait', [replicas, REPLICA_TIMEOUT_MS])
      .finally(() => (this.#waiting = undefined))
      .then((count) => {
        this.#isShort = Number(count) < replicas;
        if (this.#isShort) throw new Error(`${Number(count)} of ${replicas} replicas confirmed the write`);
      }));
  }

  #call(command: string, args: Argument[]): Promise<unknown> {
    return this.#client.call(command, args).catch((error: Error) => {
      // After a failover this server is a replica, and a new connection may reach the new primary.
      if (error.name !== 'ReplyError' || /\b(READONLY|UNBLOCKED)\b/.test(error.message))
        this.#context.lost(error);
      throw classify(error);
    });
  }
}
