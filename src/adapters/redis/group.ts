import { createHash } from 'node:crypto';
import type { Redis } from 'ioredis';
import type { Depth, GroupRecord, GroupState, QueueDepth, SuspectStore } from '../../broker/adapter.js';
import { RefusedError } from '../../broker/errors.js';
import { classify } from './client.js';
import { DECLARE, DELETE, DEPTH, LANE_DEPTH, RAISE, READ, REMOVE_LANE, SAVE } from './scripts/group.js';
import type { StateReply } from './scripts/state.js';

export type Argument = string | number | Buffer;

export function readState([, [text, revision], ordered, announcements]: StateReply): GroupState {
  return {
    record: text && { revision: Number(revision), text: text.toString(), ordered: ordered.map(String) },
    members: announcements.map(String),
  };
}

/** One group, as one connection reaches it. */
export class Group {
  /** This connection's name as a member, once it has joined. Scripts then check that the name is still listed. */
  member = '';
  /** The digest of each script that the server has been sent. */
  readonly #digests = new Map<string, string>();
  #mayUseDigests = true;

  constructor(
    readonly client: Redis,
    readonly stream: string,
    readonly name: string,
  ) {}

  key(part: string): string {
    return `${this.stream}:${part}:${this.name}`;
  }

  /** Replies hold Buffers. */
  call<Reply>(command: string, ...args: (Argument | Argument[])[]): Promise<Reply> {
    const reply = this.client.callBuffer(command, args.flat()) as Promise<Reply>;
    return reply.catch((error: Error) => Promise.reject(classify(error)));
  }

  /**
   * Runs a script that begins with `PRELUDE`. Its text is sent only once, if the user may call EVALSHA. A call that
   * has to be sent again loses its place, so wait for one before making another that must follow it.
   */
  async run<Reply>(script: string, args: Argument[] = []): Promise<Reply> {
    const rest = [1, this.stream, this.name, this.member, ...args];
    const digest = this.#mayUseDigests && this.#digests.get(script);
    if (digest) {
      try {
        return await this.call('evalsha', digest, rest);
      } catch (error) {
        const { message } = error as Error;
        if (/^NOPERM.*'evalsha'/.test(message)) this.#mayUseDigests = false;
        else if (!message.startsWith('NOSCRIPT')) throw error;
      }
    } else if (this.#mayUseDigests)
      this.#digests.set(script, createHash('sha1').update(script).digest('hex'));
    return this.call('eval', script, rest);
  }

  declare(): Promise<unknown> {
    return this.run(DECLARE);
  }

  async delete(): Promise<void> {
    if (!(await this.run(DELETE))) throw this.#missing();
  }

  async depth(): Promise<Depth> {
    const reply = await this.run<Buffer | null>(DEPTH);
    if (!reply) throw this.#missing();
    return JSON.parse(reply.toString()) as Depth;
  }

  async read(): Promise<GroupState> {
    return readState(await this.run(READ));
  }

  async save({ revision, text, ordered }: GroupRecord): Promise<boolean> {
    return (await this.run(SAVE, [revision, text, ...ordered])) !== null;
  }

  async laneDepth(lane: string): Promise<QueueDepth> {
    return JSON.parse(String(await this.run<Buffer>(LANE_DEPTH, [lane]))) as QueueDepth;
  }

  removeLane(lane: string): Promise<unknown> {
    return this.run(REMOVE_LANE, [lane]);
  }

  suspects(): SuspectStore {
    return {
      raise: (id) => this.run(RAISE, [id]),
      clear: (id) => this.call('hdel', this.key('suspects'), id),
    };
  }

  #missing(): Error {
    return new RefusedError(`the stream '${this.stream}' has no group '${this.name}'`);
  }
}
