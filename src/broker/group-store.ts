import { messageOf } from '../support/message-of.js';
import type { BusEvent } from '../bus/events.js';
import { brokerBackoff } from './connection/backoff.js';
import type { Changes } from './changes.js';
import type { Connector, LinkParts } from './connection/connector.js';
import { TransportError, withoutSecrets } from './errors.js';
import { writeLetter, type Failure } from './wire/letter.js';
import { writeRedeliveryNote } from './wire/note.js';
import type { Redelivery } from './retry-rules.js';
import type { Session } from './connection/session.js';
import type { RawMessage } from './adapter.js';

/** The message that something is stored for. */
export interface Origin {
  readonly message: RawMessage;
  /** Its place among the messages that this process has taken. */
  readonly sequence: number;
  /** The connection that it came on. Once it is acknowledged, any connection will do. */
  readonly session: Session | undefined;
  /** The broker will deliver it again, or the process is leaving, so a write that failed is not repeated. */
  readonly isLeaving: boolean;
}

/** As JSON, because the text of a foreign message must not be able to forge a line in a log. */
export const describe = (event: BusEvent | undefined): string =>
  event ? `${JSON.stringify(event.topic)} (${JSON.stringify(event.id)})` : 'A message';

const isRefusal = (error: unknown): boolean => error instanceof TransportError && error.code === 'refused';

/** Writes to the broker what is left to do for a message. No method rejects. */
export class GroupStore {
  readonly #parts: LinkParts;
  readonly #connector: Connector;
  readonly #changes: Changes;
  readonly #group: string;
  #wasRefused = false;
  readonly #turns: { sequence: number; resolve: () => void }[] = [];

  constructor(parts: LinkParts, connector: Connector, changes: Changes, group: string) {
    this.#parts = parts;
    this.#connector = connector;
    this.#changes = changes;
    this.#group = group;
  }

  /** Whether `postpone` is likely to succeed now. */
  get canPostpone(): boolean {
    return !this.#wasRefused && this.#connector.session?.connection.postpone !== undefined;
  }

  /** Resolves for the oldest message first. A line is cancelled from its back, and must be stored from its front. */
  inOrder({ sequence }: Origin): Promise<void> {
    const turns = this.#turns;
    if (turns.length === 0) {
      void Promise.resolve().then(() => {
        for (const { resolve } of turns.splice(0).sort((a, b) => a.sequence - b.sequence)) resolve();
      });
    }
    return new Promise((resolve) => turns.push({ sequence, resolve }));
  }

  /** Resolves to whether the broker has it. */
  async postpone(origin: Origin, { note, delayMs }: Redelivery): Promise<boolean> {
    const session = origin.session ?? this.#connector.session;
    if (!session) return false;
    const { body, key, headers } = origin.message;
    const stored = { body, key, headers, note: writeRedeliveryNote(note) };
    try {
      await session.call(() => {
        if (session.connection.postpone) return session.connection.postpone(this.#group, stored, delayMs);
        throw new TransportError(
          'refused',
          `${this.#parts.transport.name}: the adapter has no place for them`,
        );
      });
      return true;
    } catch (error) {
      if (session.error || (isRefusal(error) && this.#wasRefused)) return false;
      this.#wasRefused ||= isRefusal(error);
      this.#parts.report.unlessRepeated(
        'pause-in-process',
        `Redeliveries wait in this process, and count toward prefetch. ${messageOf(error)}`,
      );
      return false;
    }
  }

  /**
   * Tries until the broker has the letter or the message is leaving, and resolves to whether the message
   * is safe. `onRefusal` may put it somewhere else, and resolves to whether it did.
   */
  async deadLetter(
    origin: Origin,
    event: BusEvent | undefined,
    failure: Omit<Failure, 'time'>,
    onRefusal?: () => Promise<boolean>,
  ): Promise<boolean> {
    const { report, transport, scheduler, stats } = this.#parts;
    const redact = (text: string): string => withoutSecrets(text, transport);
    const letter = writeLetter(origin.message, { ...failure, time: scheduler.now() }, redact);
    for (let failures = 1; ; failures++) {
      const session = origin.session ?? this.#connector.session;
      try {
        if (!session) throw new Error('The broker is away');
        await session.call(() => session.connection.deadLetters(this.#group).add(letter));
        break;
      } catch (error) {
        if (origin.session?.error) return false;
        report.unlessRepeated('dead-letter-failed', `Cannot store a dead letter yet. ${messageOf(error)}`);
        if (isRefusal(error) && (await onRefusal?.())) return true;
        await this.#changes.pause(() => origin.isLeaving, brokerBackoff(failures, this.#parts.clock));
        if (origin.isLeaving) return false;
      }
    }
    stats.deadLettered++;
    const reason = JSON.stringify(redact(failure.error).slice(0, 200));
    report.always(
      'dead-letter',
      `${describe(event)} became a dead letter on attempt ${failure.attempts}: ${reason}`,
    );
    return true;
  }
}
