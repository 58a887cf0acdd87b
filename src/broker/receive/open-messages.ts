import { Chain } from '../../support/list.js';
import type { IncomingMessage } from '../adapter.js';
import type { BrokerContext } from '../context.js';
import type { Changes } from './changes.js';
import type { Membership } from './membership.js';
import { Message } from './message.js';

/**
 * The messages that this process has out, and the only code that answers one.
 *
 * A message is acknowledged when nothing is pending for it, unless its result is `unfinished`. The messages
 * of one key are answered in order, so that a crash repeats an event only with those that followed it.
 */
export class OpenMessages {
  /** How many wait only for the broker, or for an earlier message of their key. */
  settling = 0;
  /** Those of them that wait for an earlier message. */
  finished = 0;
  readonly #context: BrokerContext;
  readonly #changes: Changes;
  readonly #onAcknowledged: (message: IncomingMessage) => void;
  /** Oldest first. A Set's discarded tables would keep each from dying young. */
  readonly #all = new Chain<Message>();
  readonly #lines = new Map<string, Message[]>();
  #batch: { answered: Promise<unknown>; messages: Message[] } | undefined;

  /** @param onAcknowledged Called for a message that had come more than once. */
  constructor(context: BrokerContext, changes: Changes, onAcknowledged: (message: IncomingMessage) => void) {
    this.#context = context;
    this.#changes = changes;
    this.#onAcknowledged = onAcknowledged;
  }

  get size(): number {
    return this.#all.size;
  }

  toArray(): Message[] {
    return this.#all.toArray();
  }

  add(incoming: IncomingMessage, membership: Membership, lane: string | undefined): Message {
    const message = new Message(incoming, membership, lane);
    this.#all.add(message);
    this.#context.stats.unacknowledged++;
    return message;
  }

  /** Makes the message wait for the earlier ones of its key. Call it in the order in which they came. */
  keepInOrder(message: Message, key: string): void {
    let line = this.#lines.get(key);
    if (!line) this.#lines.set(key, (line = []));
    line.push(message);
    message.line = line;
  }

  /** The unanswered messages that keep a finished one waiting. */
  blockers(): Message[] {
    return [...this.#lines.values()].flatMap((line) =>
      line.slice(
        0,
        Math.max(
          0,
          line.findLastIndex(({ state }) => state === 'finished'),
        ),
      ),
    );
  }

  /** Whether the broker has yet to confirm an answer to a message of that lane and key. */
  isAnswering(lane: string, key: string): boolean {
    for (let message = this.#all.first; message; message = message.next)
      if (message.state === 'answering' && message.lane === lane && message.event?.key === key) return true;
    return false;
  }

  /** One of the things that were pending for the message has ended. */
  settle(message: Message): void {
    if (--message.pending > 0 || message.state === 'lost') return;
    this.settling++;
    const { line } = message;
    if (!line) return this.#answer(message);
    message.state = 'finished';
    this.finished++;
    while (line[0]?.state === 'finished') {
      this.finished--;
      this.#answer(line.shift()!);
    }
    if (line.length === 0) this.#lines.delete(message.event.key!);
  }

  /** Gives back a message that has not begun. */
  release(message: Message): void {
    message.record('unfinished');
    message.pending++;
    this.settle(message);
  }

  /** The connection has ended. Returns the messages that were out. */
  lose(): Message[] {
    const lost = this.#all.toArray();
    for (const message of lost) {
      message.state = 'lost';
      this.#remove(message);
    }
    this.#lines.clear();
    this.settling = this.finished = 0;
    return lost;
  }

  #answer(message: Message): void {
    const { incoming, result } = message;
    const { session } = message.membership;
    message.state = 'answering';
    const answered = session.call(() => (result === 'unfinished' ? incoming.release?.() : incoming.ack()));
    // An adapter that batches gives many answers one promise, and they can share one reaction to it.
    if (this.#batch?.answered === answered) return void this.#batch.messages.push(message);
    const batch = (this.#batch = { answered, messages: [message] });
    answered.then(
      () => {
        if (this.#batch === batch) this.#batch = undefined;
        for (const one of batch.messages) this.#answered(one);
        this.#changes.announce();
      },
      (error: unknown) => session.end(error),
    );
  }

  #answered(message: Message): void {
    const { stats } = this.#context;
    const { incoming, result, lane } = message;
    if (message.state === 'lost') return;
    if (result === 'unfinished') stats.released++;
    else {
      // A lane that follows the whole queue is full of other listeners' events, which are not worth a count.
      const isUnmatched = result === 'nothing' && (lane === undefined || incoming.note !== undefined);
      if (isUnmatched) stats.unmatched++;
      if (isUnmatched || result === 'done') stats.acknowledged++;
      if (incoming.attempt > 1) this.#onAcknowledged(incoming);
    }
    message.state = 'answered';
    this.settling--;
    this.#remove(message);
  }

  #remove(message: Message): void {
    this.#all.remove(message);
    this.#context.stats.unacknowledged--;
  }
}
