import { randomUUID } from 'node:crypto';
import type { ConnectionContext } from '../../broker/adapter.js';
import { RefusedError } from '../../broker/errors.js';
import type { Config } from './client.js';
import type { Group } from './group.js';
import { JOIN, LEAVE, RENEW } from './scripts/members.js';
import { TRIM } from './scripts/stream.js';

/** The least time that a renewal is given, so that a short lease is not ended by an ordinary delay. */
const MIN_PATIENCE_MS = 1000;

/**
 * A connection's place in its group. One lease covers all that a member has out, however many messages those are
 * and however slow their handlers. Any member retires one whose lease has run out, and each later script of the
 * retired one fails, so that it cannot disturb the order in which others now handle its keys.
 */
export class Lease {
  /** How often it is renewed. */
  readonly renewalMs: number;
  readonly #config: Config;
  readonly #context: ConnectionContext;
  readonly #group: Group;
  readonly #lengthMs: number;
  /** When the latest renewal that succeeded was sent, by `performance.now`. */
  #renewedAt = 0;
  #timer: NodeJS.Timeout | undefined;
  #hasEnded = false;

  constructor(config: Config, context: ConnectionContext, group: Group) {
    this.#config = config;
    this.#context = context;
    this.#group = group;
    this.#lengthMs = Math.ceil(config.claimIdleMs);
    this.renewalMs = Math.ceil(Math.min(config.claimIdleMs / 4, 1000));
    context.signal.addEventListener('abort', () => this.#end());
  }

  /** What this transport's earlier connections had out comes back at once. */
  async begin(): Promise<void> {
    const { formerNames } = this.#config;
    const former = [...formerNames];
    // A broken connection's last requests may still be served, so each connection has a name of its own.
    this.#group.member = randomUUID();
    formerNames.add(this.#group.member);
    this.#renewedAt = performance.now();
    this.reportLost(await this.#group.run(JOIN, [this.#lengthMs, ...former]));
    for (const name of former) formerNames.delete(name);
    this.#renewLater();
  }

  async leave(): Promise<void> {
    this.#end();
    this.reportLost(await this.#group.run(LEAVE));
    this.#config.formerNames.delete(this.#group.member);
    await this.#trim();
  }

  reportLost(ids: Buffer[]): void {
    if (ids.length === 0) return;
    const { stream, name } = this.#group;
    this.#context.warn(
      'lost',
      `entries were removed from '${stream}' before the group '${name}' had acknowledged them. ` +
        `Lost: ${ids.length} (${ids.slice(0, 10).join(', ')}${ids.length > 10 ? ', ...' : ''})`,
    );
  }

  #end(): void {
    this.#hasEnded = true;
    clearTimeout(this.#timer);
  }

  #renewLater(): void {
    if (this.#hasEnded) return;
    this.#timer = setTimeout(() => {
      this.#renew().catch((error: unknown) => this.#hasEnded || this.#context.lost(error));
    }, this.renewalMs);
  }

  /** A member that is cut off must give up by itself, since nobody can tell it that its lease has run out. */
  async #renew(): Promise<void> {
    const sentAt = performance.now();
    const giveUp = (): void => {
      if (this.#renewedAt < sentAt && !this.#hasEnded)
        this.#context.lost(new Error('the server has not answered for claimIdleMs'));
    };
    const leftMs = Math.max(this.#renewedAt + this.#lengthMs - sentAt, MIN_PATIENCE_MS);
    // After a blocked event loop, timers run before a reply that has long arrived is read.
    this.#timer = setTimeout(() => setImmediate(giveUp), leftMs);
    const lost = await this.#group.run<Buffer[]>(RENEW, [this.#lengthMs]);
    clearTimeout(this.#timer);
    this.#renewedAt = sentAt;
    this.reportLost(lost);
    this.#renewLater();
    await this.#trim();
  }

  /** Consuming goes on without the right to trim. */
  async #trim(): Promise<void> {
    if (this.#config.trim === false) return;
    try {
      await this.#group.run(TRIM);
    } catch (error) {
      if (!(error instanceof RefusedError)) throw error;
      const command = /\b[XZ][A-Z]+(?=:)/.exec(error.message)?.[0] ?? 'a command';
      this.#context.warn('not-permitted', `the stream is not trimmed, since ${command} is refused`);
    }
  }
}
