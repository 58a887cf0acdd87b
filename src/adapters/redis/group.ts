import type { Redis } from 'ioredis';
import { RefusedError } from '../../broker/errors.js';
import type { Depth, SuspectStore } from '../../broker/adapter.js';
import { classify } from './client.js';
import { DECLARE, DELETE, DEPTH, RAISE } from './scripts/group.js';

export type Argument = string | number | Buffer;

/** One group's keys, and what can be done with them without being a member. */
export class Group {
  readonly deadLetters: string;
  /** The messages that wait out a pause, the time at which each is due, and how often each was taken. */
  readonly retries: readonly [messages: string, due: string, taken: string];
  readonly #suspects: string;

  constructor(
    readonly client: Redis,
    readonly stream: string,
    readonly name: string,
  ) {
    const key = (part: string): string => `${stream}:${part}:${name}`;
    this.deadLetters = key('dead-letters');
    this.retries = [key('retries'), key('retries-due'), key('retries-taken')];
    this.#suspects = key('suspects');
  }

  /** Replies hold Buffers. */
  call<Reply>(command: string, ...args: Argument[]): Promise<Reply> {
    const reply = this.client.callBuffer(command, args) as Promise<Reply>;
    return reply.catch((error: Error) => Promise.reject(classify(error)));
  }

  run<Reply>(script: string, keys: readonly string[], ...args: Argument[]): Promise<Reply> {
    return this.call('eval', script, keys.length, ...keys, ...args);
  }

  declare(): Promise<unknown> {
    return this.run(DECLARE, [this.stream], this.name);
  }

  async delete(): Promise<void> {
    const keys = [this.stream, this.deadLetters, ...this.retries, this.#suspects];
    if (!(await this.run(DELETE, keys, this.name))) throw this.#missing();
  }

  async depth(): Promise<Depth> {
    const keys = [this.stream, this.deadLetters, ...this.retries];
    const reply = await this.run<Buffer | null>(DEPTH, keys, this.name);
    if (!reply) throw this.#missing();
    return JSON.parse(reply.toString()) as Depth;
  }

  suspects(): SuspectStore {
    return {
      raise: (id) => this.run(RAISE, [this.#suspects], id),
      clear: (id) => this.call('hdel', this.#suspects, id),
    };
  }

  #missing(): Error {
    return new RefusedError(`the stream '${this.stream}' has no group '${this.name}'`);
  }
}
