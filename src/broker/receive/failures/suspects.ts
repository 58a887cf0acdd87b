import { messageOf } from '../../../support/message-of.js';
import type { IncomingMessage, SuspectStore } from '../../adapter.js';
import type { Session } from '../../connection/session.js';
import type { BrokerContext } from '../../context.js';
import { hashOf } from '../../wire/hash.js';

/** A first redelivery is common, and comes with every restart. */
const SUSPECT_FROM_ATTEMPT = 3;

/** However many attempts a failing event gets, one that kills its process gets no more than this. */
const MOST_DEATHS = 5;

/** All that makes this message the same one when it comes again. */
const idOf = ({ body, headers, note }: IncomingMessage, part: unknown): string =>
  hashOf([headers, note, part], body);

/** Notes in the broker that a message is about to run alone, so that a death can be laid at its door. */
export class Suspects {
  readonly #context: BrokerContext;
  /** Counts that this process raised and has outlived. A lost connection leaves them for the next. */
  readonly #raised = new Set<string>();
  /** Counts that have reached the limit. They stand until their message is acknowledged, in case it comes again. */
  readonly #convictions = new WeakMap<IncomingMessage, string[]>();
  #broker: { session: Session; store: SuspectStore } | undefined;

  constructor(context: BrokerContext) {
    this.#context = context;
  }

  use(session: Session, store: SuspectStore | undefined): void {
    this.#broker = store && { session, store };
  }

  includes({ attempt }: IncomingMessage): boolean {
    return attempt >= SUSPECT_FROM_ATTEMPT && this.#broker !== undefined;
  }

  /**
   * Resolves to how many processes have died while they ran it alone, if that makes it a dead letter.
   * @param part Names the listener whose handler it has reached. Each has its own count, as the message's start has.
   */
  async accuse(message: IncomingMessage, part?: unknown): Promise<number | undefined> {
    await this.acquit();
    const id = idOf(message, part);
    this.#raised.add(id);
    const deaths = ((await this.#ask((store) => store.raise(id))) ?? 1) - 1;
    if (deaths < Math.min(MOST_DEATHS, this.#context.settings.maxDeliveries)) return undefined;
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
      this.#context.report.unlessRepeated(
        'suspects-failed',
        `A message that kills this process cannot be found out. ${messageOf(error)}`,
      );
      return undefined;
    }
  }
}
