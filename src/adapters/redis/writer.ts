import type { Redis } from 'ioredis';
import type { ConnectionContext } from '../../broker/adapter.js';
import { classify, type Config } from './client.js';
import type { Argument } from './group.js';
import { APPEND, SET_TRIM } from './scripts/stream.js';

/** The connection answers nothing else while it waits for replicas. */
const REPLICA_TIMEOUT_MS = 1000;

/** A batch goes at once when its events are this long, so that the server stores it while the next is made. */
const BATCH_LENGTH = 32_768;

interface Batch {
  /** The events, each followed by a line break. JSON text as the codec writes it has none of its own. */
  text: string;
  readonly written: Promise<void>;
  readonly send: () => void;
}

/** Writes to the stream. */
export class Writer {
  readonly #client: Redis;
  readonly #config: Config;
  readonly #context: ConnectionContext;
  #batch: Batch | undefined;
  /** Too few replicas answered the latest wait. */
  #isShort = false;
  /** How many batches wait before they can be sent. */
  #delayed = 0;
  #waiting: Promise<void> | undefined;
  #trimStated: Promise<void> | undefined;

  constructor(client: Redis, config: Config, context: ConnectionContext) {
    this.#client = client;
    this.#config = config;
    this.#context = context;
  }

  /** Adds an event. Those of one tick go together, and share their result. */
  append(body: string): Promise<void> {
    const batch = (this.#batch ??= this.#newBatch());
    batch.text += `${body}\n`;
    if (batch.text.length >= BATCH_LENGTH) batch.send();
    return batch.written;
  }

  /**
   * Stores the option `trim`, if it was given. Each connection says `false` again, but `true` is said only once, so
   * that a process which reconnects cannot overrule one that asked to keep the history after it had started.
   */
  async stateTrim(): Promise<void> {
    const { trim, stream } = this.#config;
    if (trim === undefined) return;
    await this.#call('eval', [SET_TRIM, 1, stream, String(trim)]);
    if (trim) this.#config.trim = undefined;
  }

  #newBatch(): Batch {
    let resolve!: (written: Promise<void>) => void;
    const batch: Batch = {
      text: '',
      written: new Promise((settle) => (resolve = settle)),
      send: () => {
        if (this.#batch !== batch) return;
        this.#batch = undefined;
        resolve(this.#write(batch.text));
      },
    };
    process.nextTick(batch.send);
    return batch;
  }

  async #write(text: string): Promise<void> {
    // With too few replicas, each try would leave another copy on the primary. No batch may pass one that waits.
    if (!this.#trimStated || this.#isShort || this.#delayed > 0) {
      this.#delayed++;
      try {
        await (this.#trimStated ??= this.#stateTrimAsPublisher());
        if (this.#isShort) await this.#replicated();
      } finally {
        this.#delayed--;
      }
    }
    await this.#call('eval', [APPEND, 1, this.#config.stream, text]);
    await this.#replicated();
  }

  /** A publisher may have fewer rights than a consumer, and its events matter more than the option. */
  async #stateTrimAsPublisher(): Promise<void> {
    await this.stateTrim().catch((error: Error) =>
      this.#context.warn('not-permitted', `the option trim could not be stored for others. ${error.message}`),
    );
  }

  /** Replies come in order, so a wait that is still open was sent after every write that has been answered. */
  async #replicated(): Promise<void> {
    const { replicas } = this.#config;
    if (replicas === 0) return;
    await (this.#waiting ??= this.#call('wait', [replicas, REPLICA_TIMEOUT_MS])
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
