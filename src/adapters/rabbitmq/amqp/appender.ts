import { setTimeout as delay } from 'node:timers/promises';
import type { ConnectionContext } from '../../../broker/adapter.js';
import { brokerBackoff } from '../../../broker/connection/backoff.js';
import type { Queue } from '../topology.js';
import type { Content } from './message.js';
import type { Queues } from './queues.js';
import { NackedError } from './sender.js';
import { Turns } from './turns.js';

interface Batch {
  readonly contents: Content[];
  readonly stored: Promise<void>;
}

/** Writes to one queue in order, and waits for room while a policy says that the queue is full. */
export class Appender {
  readonly #queues: Queues;
  readonly #queue: Queue;
  readonly #context: ConnectionContext;
  readonly #turns = new Turns();
  /** What has come since the batch that is being written. */
  #next: Batch | undefined;
  /** After a failure nothing more is written, since it would overtake what failed. */
  #failure: { error: unknown } | undefined;

  constructor(queues: Queues, queue: Queue, context: ConnectionContext) {
    this.#queues = queues;
    this.#queue = queue;
    this.#context = context;
  }

  append(content: Content): Promise<void> {
    if (!this.#next) {
      const contents: Content[] = [];
      this.#next = { contents, stored: this.#turns.take(() => this.#store(contents)) };
    }
    this.#next.contents.push(content);
    return this.#next.stored;
  }

  async #store(contents: Content[]): Promise<void> {
    this.#next = undefined;
    if (this.#failure) throw this.#failure.error;
    try {
      let rest = await this.#send(contents);
      for (let refusals = 1; rest.length > 0; refusals++) {
        if (refusals === 1) this.#warn();
        await delay(brokerBackoff(refusals), undefined, { ref: false, signal: this.#context.signal });
        // The first goes alone, so that none can overtake it as room is made.
        if ((await this.#send(rest.slice(0, 1))).length > 0) continue;
        rest = await this.#send(rest.slice(1));
        refusals = 1;
      }
    } catch (error) {
      this.#failure = { error };
      throw error;
    }
  }

  /** Resolves to the first that was refused, and all after it. */
  async #send(contents: Content[]): Promise<Content[]> {
    const refused = await Promise.all(
      contents.map((content) =>
        this.#queues.send(this.#queue, content).then(
          () => false,
          (error: unknown) => error instanceof NackedError || Promise.reject(error),
        ),
      ),
    );
    return refused.includes(true) ? contents.slice(refused.indexOf(true)) : [];
  }

  #warn(): void {
    const message = `the queue '${this.#queue.name}' is full or has no leader. Its events wait where they are`;
    this.#context.warn('queue-full', message);
  }
}
