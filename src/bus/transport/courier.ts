import type { BusEvent } from '../events.js';
import type { TransportHost } from '../transport-link.js';
import { backoff, brokerBackoff } from './backoff.js';
import { decode } from './codec.js';
import type { LinkParts } from './connector.js';
import { messageOf } from '../../support/message-of.js';
import { withoutSecrets } from './errors.js';
import { writeNote } from './letter.js';
import type { Session } from './session.js';
import type { TransportStats } from './stats.js';
import type { IncomingMessage } from './transport.js';

/** Takes each message of one session to its end: acknowledged, requeued, a dead letter, or left to the broker. */
export class Courier {
  readonly #parts: LinkParts;
  readonly #host: TransportHost;
  readonly #stats: TransportStats;
  readonly #session: Session;
  readonly #group: string;
  readonly #sleepers = new Set<() => void>();
  readonly #now = (): number => this.#parts.scheduler.now();
  #stopped = false;

  constructor(parts: LinkParts, host: TransportHost, stats: TransportStats, session: Session, group: string) {
    this.#parts = parts;
    this.#host = host;
    this.#stats = stats;
    this.#session = session;
    this.#group = group;
  }

  /** Nothing more is delivered. A message that waits for another try is left to the broker. */
  stop(): void {
    this.#stopped = true;
    for (const wake of this.#sleepers) wake();
  }

  /** It rejects if the session ends, or should. */
  async carry(message: IncomingMessage): Promise<void> {
    if ((message.onlyFor ?? this.#group) !== this.#group) return this.#ack(message);
    const { maxDeliveries, redeliveryDelayMs, maxRedeliveryDelayMs } = this.#parts.settings;

    for (let { attempt } = message; !this.#stopped; attempt++) {
      let event: BusEvent;
      try {
        // Decoded for each attempt, since a handler may have changed the data.
        ({ event } = decode(message.body, this.#now));
      } catch (error) {
        return this.#bury(message, undefined, `Not a CloudEvent: ${messageOf(error)}`, attempt);
      }

      const { outcomes, errors } = await this.#host.receive(event);
      if (outcomes.cancelled && this.#stopped) return;
      if (errors.length === 0) {
        if (!outcomes.handled && Object.keys(outcomes).length === 0) this.#stats.unmatched++;
        await this.#session.call(() => message.ack());
        this.#stats.acknowledged++;
        return;
      }
      if (attempt >= maxDeliveries) {
        const reasons = errors.map(({ listener, error }) => `${listener}: ${messageOf(error)}`);
        return this.#bury(message, event, reasons.join('\n'), attempt);
      }

      await this.#sleep(backoff(attempt, redeliveryDelayMs, maxRedeliveryDelayMs));
      if (this.#stopped) return;
      this.#stats.redelivered++;
      if (message.requeue) {
        await this.#session.call(() => message.requeue?.());
        return;
      }
      await this.#session.call(() => message.recordAttempt?.(attempt + 1));
    }
  }

  async #ack(message: IncomingMessage): Promise<void> {
    await this.#session.call(() => message.ack());
    this.#stats.acknowledged++;
  }

  /** The letter is stored before the message is acknowledged, so a crash in between loses nothing. */
  async #bury(
    message: IncomingMessage,
    event: BusEvent | undefined,
    reason: string,
    attempts: number,
  ): Promise<void> {
    const { report, transport } = this.#parts;
    const session = this.#session;
    const error = withoutSecrets(reason, transport);
    const letter = { body: message.body, note: writeNote(error, attempts, this.#now()) };
    for (let failures = 1; ; failures++) {
      try {
        await session.call(() => session.connection.deadLetters(this.#group).add(letter));
        break;
      } catch (failure) {
        if (session.error) return;
        report.unlessRepeated('dead-letter-failed', `Cannot store a dead letter yet. ${messageOf(failure)}`);
        await this.#sleep(brokerBackoff(failures));
        if (this.#stopped) return;
      }
    }
    this.#stats.deadLettered++;
    // As JSON, because the text of a foreign message must not be able to forge a line in a log.
    const what = event ? `${JSON.stringify(event.topic)} (${JSON.stringify(event.id)})` : 'A message';
    report.always(
      'dead-letter',
      `${what} became a dead letter on attempt ${attempts}: ${JSON.stringify(error.slice(0, 200))}`,
    );
    await this.#ack(message);
  }

  /** Ends early at `stop`. */
  async #sleep(ms: number): Promise<void> {
    if (this.#stopped) return;
    let wake!: () => void;
    const woken = new Promise<void>((resolve) => (wake = resolve));
    const timer = this.#parts.scheduler.schedule(() => wake(), ms);
    this.#sleepers.add(wake);
    await woken;
    this.#sleepers.delete(wake);
    timer.unsubscribe();
  }
}
