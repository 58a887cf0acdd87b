import { randomUUID } from 'node:crypto';
import type { Redis } from 'ioredis';
import { RefusedError } from '../../broker/errors.js';
import type { ConnectionContext, Consumer, IncomingMessage, SuspectStore } from '../../broker/adapter.js';
import { batched, classify, type Config } from './client.js';
import { readFields, type Entry } from './entry.js';
import type { Argument, Group } from './group.js';
import type { Retries } from './retries.js';
import { CLAIM, FORGET, GIVE_BACK, RELEASE, RENEW, TRIM, TRY_RIGHTS } from './scripts/stream.js';

interface Parts {
  readonly config: Config;
  readonly context: ConnectionContext;
  readonly reader: Redis;
  readonly group: Group;
  readonly retries: Retries;
  readonly prefetch: number;
}

/**
 * One member of a consumer group. An entry's idle time is its lease: a live member renews it, however slow
 * its handler, and any member takes over an entry whose lease has run out.
 */
export class StreamConsumer implements Consumer {
  readonly suspects: SuspectStore;
  readonly #parts: Parts;
  /** New for each connection. A broken one's read may still be served, and nobody must renew what it gets. */
  readonly #name = randomUUID();
  readonly #leaseMs: number;
  /** How often leases are renewed and looked over. */
  readonly #beatMs: number;
  readonly #ack: (id: string) => Promise<unknown>;
  readonly #giveBack: (id: string) => Promise<unknown>;
  readonly #heldRetries = new Set<string>();
  /** Taken, and not yet asked for. A read and the retries can both bring some at once. */
  readonly #arrived: IncomingMessage[] = [];
  #claimAt = 0;
  #receiving: Promise<void> | undefined;
  #reading: Promise<void> | undefined;
  #wake: (() => void) | undefined;
  #stopped = false;
  #timer: NodeJS.Timeout | undefined;

  constructor(parts: Parts) {
    const { config, group, retries, context } = parts;
    this.#parts = parts;
    this.suspects = group.suspects();
    this.#leaseMs = Math.ceil(config.claimIdleMs);
    this.#beatMs = Math.ceil(Math.min(config.claimIdleMs / 4, 1000));
    this.#ack = batched((ids) => group.call('xack', config.stream, group.name, ...ids));
    this.#giveBack = batched((ids) => this.#run(GIVE_BACK, ...ids));
    retries.onSooner = (): void => this.#wake?.();
    context.signal.addEventListener('abort', () => {
      clearTimeout(this.#timer);
      this.#wake?.();
    });
  }

  async join(): Promise<void> {
    await this.#parts.group.declare();
    await this.#run(TRY_RIGHTS);
    // What an earlier connection held, or was sent and never got, comes again first.
    await this.#release();
    this.#parts.config.unreleased.set(this.#name, this.#heldRetries);
    this.#beatLater();
  }

  async receive(max: number): Promise<IncomingMessage[]> {
    if (this.#arrived.length === 0) await (this.#receiving = this.#fetch(max));
    return this.#stopped ? [] : this.#arrived.splice(0, max);
  }

  /** Only closing its socket ends a blocking read at once, with no special permission. */
  stop(): void {
    const { reader } = this.#parts;
    this.#stopped = true;
    reader.removeAllListeners('end').removeAllListeners('error');
    reader.on('error', () => {});
    reader.stream.end();
  }

  async leave(): Promise<void> {
    // The server has closed its side by then, so it cannot hand that read an entry after the release.
    await this.#receiving;
    await this.#reading;
    await Promise.all(this.#arrived.map(async (message) => message.release?.()));
    await this.#release();
    if (this.#parts.config.trim) await this.#tidy(TRIM);
  }

  /** Old entries go first. New ones and retries are fetched side by side, so neither starves the other. */
  async #fetch(max: number): Promise<void> {
    const { retries, context } = this.#parts;
    if (performance.now() >= this.#claimAt) await this.#claim(max);
    if (this.#arrived.length > 0 || this.#stopped) return;
    this.#reading ??= this.#read(max)
      .catch((error: Error) => this.#stopped || context.lost(classify(error)))
      .then(() => {
        this.#reading = undefined;
        this.#wake?.();
      });
    await this.#rest(retries.dueAt - performance.now());
    if (performance.now() < retries.dueAt || this.#stopped) return;
    for (const message of await retries.take(max, this.#heldRetries, this.#leaseMs, this.#beatMs))
      this.#arrived.push(message);
  }

  async #rest(ms: number): Promise<void> {
    if (ms <= 0) return;
    let timer: NodeJS.Timeout | undefined;
    await new Promise<void>((resolve) => {
      this.#wake = resolve;
      timer = setTimeout(resolve, Math.min(Math.ceil(ms), this.#beatMs));
    });
    clearTimeout(timer);
  }

  async #read(max: number): Promise<void> {
    const { config, reader, group } = this.#parts;
    const from = ['GROUP', group.name, this.#name, 'COUNT', max, 'BLOCK', this.#beatMs];
    const reply = await reader.callBuffer('xreadgroup', [...from, 'STREAMS', config.stream, '>']);
    this.#accept((reply as [[Buffer, Entry[]]] | null)?.[0][1] ?? []);
  }

  async #claim(max: number): Promise<void> {
    const { prefetch } = this.#parts;
    const [taken, gone] = await this.#run<[Entry[], Buffer[]]>(CLAIM, this.#leaseMs, max, max + prefetch);
    this.#reportGone(gone);
    if (taken.length + gone.length === 0) this.#claimAt = performance.now() + this.#beatMs;
    this.#accept(taken);
  }

  #accept(entries: Entry[]): void {
    for (const [idBytes, fields, attempt = 1] of entries) {
      const id = idBytes.toString();
      const { body, headers, note, onlyFor } = readFields(fields);
      const [ack, release] = [() => this.#ack(id), () => this.#giveBack(id)];
      this.#arrived.push({ body, headers, note, onlyFor, attempt, ack, release });
    }
  }

  async #release(): Promise<void> {
    const { config, retries } = this.#parts;
    for (const [name, heldRetries] of config.unreleased) {
      this.#reportGone(await this.#run(RELEASE, name));
      await retries.makeDue(heldRetries, 0);
      config.unreleased.delete(name);
    }
  }

  #beatLater(): void {
    const { context } = this.#parts;
    if (context.signal.aborted) return;
    this.#timer = setTimeout(
      () => void this.#beat().then(() => this.#beatLater(), context.lost),
      this.#beatMs,
    );
  }

  async #beat(): Promise<void> {
    const { config, retries } = this.#parts;
    await Promise.all([
      this.#run<Buffer[]>(RENEW).then((gone) => this.#reportGone(gone)),
      retries.makeDue(this.#heldRetries, this.#leaseMs),
      this.#tidy(FORGET, this.#leaseMs).then(() => (config.trim ? this.#tidy(TRIM) : undefined)),
    ]);
  }

  /** Consuming goes on without the right to tidy up. */
  async #tidy(script: string, ...args: Argument[]): Promise<void> {
    try {
      await this.#run(script, ...args);
    } catch (error) {
      if (!(error instanceof RefusedError)) throw error;
      const command = /\bX[A-Z]+(?=:)/.exec(error.message)?.[0] ?? 'a command';
      this.#parts.context.warn('not-permitted', `the stream is not tidied, since ${command} is refused`);
    }
  }

  #run<Reply>(script: string, ...args: Argument[]): Promise<Reply> {
    const { group } = this.#parts;
    return group.run(script, [group.stream], group.name, this.#name, ...args);
  }

  #reportGone(ids: Buffer[]): void {
    if (ids.length === 0) return;
    const { config, context, group } = this.#parts;
    context.warn(
      'lost',
      `entries were removed from '${config.stream}' before the group '${group.name}' had acknowledged them. ` +
        `Lost: ${ids.length} (${ids.slice(0, 10).join(', ')}${ids.length > 10 ? ', ...' : ''})`,
    );
  }
}
