import { messageOf } from '../../support/message-of.js';
import type { LinkParts } from '../connection/connector.js';
import type { Session } from '../connection/session.js';
import type { IncomingMessage, SuspectStore } from '../adapter.js';

/** A first redelivery is common, and comes with every restart. */
const SUSPECT_FROM_ATTEMPT = 3;

export const KILLS_ITS_PROCESS = 'The process ended each time that this message ran alone';

/** Two 32-bit FNV-1a hashes of all that makes this message the same one when it comes again. */
function idOf({ body, headers, note }: IncomingMessage, part: unknown): string {
  let [a, b] = [0x811c9dc5, 0x01234567];
  for (const bytes of [body, new TextEncoder().encode(JSON.stringify([headers, note, part]))]) {
    for (const byte of bytes) {
      a = Math.imul(a ^ byte, 0x01000193);
      b = Math.imul(b ^ byte, 0x01000193) ^ (a >>> 15);
    }
  }
  return [a, b].map((hash) => (hash >>> 0).toString(16).padStart(8, '0')).join('');
}

/** Notes in the broker that a message is about to run alone, so that a death can be laid at its door. */
export class Suspects {
  readonly #parts: LinkParts;
  /** Counts that this process raised and has outlived. A lost connection leaves them for the next. */
  readonly #raised = new Set<string>();
  /** Counts that have reached the limit. They stand until their message is acknowledged, in case it comes again. */
  readonly #convictions = new WeakMap<IncomingMessage, string[]>();
  #broker: { session: Session; store: SuspectStore } | undefined;

  constructor(parts: LinkParts) {
    this.#parts = parts;
  }

  use(session: Session, store: SuspectStore | undefined): void {
    this.#broker = store && { session, store };
  }

  includes({ attempt }: IncomingMessage): boolean {
    return attempt >= SUSPECT_FROM_ATTEMPT && this.#broker !== undefined;
  }

  /**
   * Resolves to how many processes have died while they ran it alone, if that makes it a dead letter.
   * @param part Names the window after which it runs. Each has its own count, as the message's start has.
   */
  async accuse(message: IncomingMessage, part?: unknown): Promise<number | undefined> {
    await this.acquit();
    const id = idOf(message, part);
    this.#raised.add(id);
    const deaths = ((await this.#ask((store) => store.raise(id))) ?? 1) - 1;
    if (deaths < this.#parts.settings.maxDeliveries) return undefined;
    this.#raised.delete(id);
    this.#convictions.set(message, [...(this.#convictions.get(message) ?? []), id]);
    return deaths;
  }

  acknowledged(message: IncomingMessage): void {
    for (const id of this.#convictions.get(message) ?? []) void this.#ask((store) => store.clear(id));
  }

  async acquit(): Promise<void> {
    for (const id of this.#raised) {
      const broker = this.#broker;
      await this.#ask((store) => store.clear(id));
      if (broker?.session.error) return;
      this.#raised.delete(id);
    }
  }

  async #ask<T>(work: (store: SuspectStore) => Promise<T>): Promise<T | undefined> {
    if (!this.#broker) return undefined;
    const { session, store } = this.#broker;
    try {
      return await session.call(() => work(store));
    } catch (error) {
      if (session.error) return undefined;
      // Running alone is slow, and proves nothing without the count.
      if (this.#broker?.session === session) this.#broker = undefined;
      this.#parts.report.unlessRepeated(
        'suspects-failed',
        `A message that kills this process cannot be found out. ${messageOf(error)}`,
      );
      return undefined;
    }
  }
}
