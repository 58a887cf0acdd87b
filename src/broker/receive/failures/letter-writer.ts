import { messageOf } from '../../../support/message-of.js';
import { brokerBackoff } from '../../connection/backoff.js';
import type { BrokerContext } from '../../context.js';
import { withoutSecrets } from '../../errors.js';
import { describeEvent } from '../../reporter.js';
import { writeLetter, type Failure } from '../../wire/letter.js';
import type { Changes } from '../changes.js';
import type { Membership } from '../membership.js';
import type { Message, Part } from '../message.js';
import type { OpenMessages } from '../open-messages.js';

/** What the writer asks of the receiver. */
export interface Standing {
  readonly membership: () => Membership | undefined;
  /** It takes no more messages, so none is worth waiting for a connection. */
  readonly isStopped: () => boolean;
}

/** Makes dead letters. A message is not acknowledged before the broker has its letter, however long that takes. */
export class LetterWriter {
  /** How many letters for whole messages are on their way. */
  size = 0;
  readonly #context: BrokerContext;
  readonly #open: OpenMessages;
  readonly #changes: Changes;
  readonly #standing: Standing;

  constructor(context: BrokerContext, open: OpenMessages, changes: Changes, standing: Standing) {
    this.#context = context;
    this.#open = open;
    this.#changes = changes;
    this.#standing = standing;
  }

  /** For a message that is not run at all. */
  async buryMessage(message: Message, error: string, attempts: number): Promise<void> {
    const { listener, namesakes } = message.note;
    message.pending++;
    this.size++;
    const isStored = await this.#store(
      message,
      { error, listener, namesakes, attempts },
      () => message.state === 'open',
    );
    this.size--;
    message.record(isStored ? 'done' : 'unfinished');
    this.#open.settle(message);
    this.#changes.announce();
  }

  /**
   * Resolves to whether the part is a dead letter. It gives up if the part's message is wanted back.
   * @param onDelay Called if the broker does not take the letter at the first try.
   */
  async buryPart(part: Part, cause: unknown, attempts: number, onDelay?: () => void): Promise<boolean> {
    const { recipient, message } = part;
    if (part.letter === 'storing') await this.#changes.until(() => part.letter !== 'storing');
    if (part.letter === 'stored') return true;
    // The move must be over first, or the part would leave a copy in its lane.
    if (part.isMoving) await this.#changes.until(() => !part.isMoving);
    part.letter = 'storing';
    const failure = {
      ...recipient.note({}),
      error: `${recipient.name}: ${messageOf(cause)}`,
      cause,
      attempts,
    };
    const isStored = await this.#store(
      message,
      failure,
      () => part.isLive && part.message.state !== 'leaving' && !this.#standing.isStopped(),
      onDelay,
    );
    part.letter = isStored ? 'stored' : undefined;
    this.#changes.announce();
    return isStored;
  }

  /** Tries once, and then for as long as `isWanted` holds. */
  async #store(
    message: Message,
    failure: Omit<Failure, 'time'>,
    isWanted: () => boolean,
    onDelay?: () => void,
  ): Promise<boolean> {
    const { report, transport, scheduler, stats, clock } = this.#context;
    const redact = (text: string): string => withoutSecrets(text, transport);
    const letter = writeLetter(message.incoming, { ...failure, time: scheduler.now() }, redact);
    for (let failures = 1; ; failures++) {
      const membership = this.#standing.membership();
      try {
        if (membership) {
          const { session, group } = membership;
          await session.call(() => session.connection.deadLetters(group).add(letter));
          break;
        }
      } catch (error) {
        if (!membership!.session.error)
          report.unlessRepeated('dead-letter-failed', `Cannot store a dead letter yet. ${messageOf(error)}`);
      }
      onDelay?.();
      await this.#changes.until(() => !isWanted(), brokerBackoff(failures, clock));
      if (!isWanted()) return false;
    }
    stats.deadLettered++;
    const reason = JSON.stringify(redact(failure.error).slice(0, 200));
    report.always(
      'dead-letter',
      `${describeEvent(message.event)} became a dead letter on attempt ${failure.attempts}: ${reason}`,
    );
    return true;
  }
}
