import type { Ended, Failure, Feed, Handover } from '../../bus/feed/types.js';
import type { Changes } from './changes.js';
import type { HandBack } from './lanes/hand-back.js';
import type { Isolation } from './failures/isolation.js';
import type { LetterWriter } from './failures/letter-writer.js';
import { Part, type Message } from './message.js';
import type { OpenMessages } from './open-messages.js';
import type { Recipient } from './listeners/recipient.js';
import type { Retries } from './failures/retries.js';
import type { Returning, Trace } from './failures/returning.js';

interface Peers {
  readonly feed: Feed<Part>;
  readonly open: OpenMessages;
  readonly returning: Returning;
  readonly isolation: Isolation;
  readonly handBack: HandBack;
  readonly retries: Retries;
  readonly letters: LetterWriter;
  readonly changes: Changes;
}

/** Hands a message's parts to the bus, and follows each until it has ended. */
export class Deliveries {
  readonly #peers: Peers;
  #created = 0;

  constructor(peers: Peers) {
    this.#peers = peers;
  }

  /** Makes a part, whose handover the caller must deliver. */
  create(
    message: Message,
    recipient: Recipient,
    isHome: boolean,
    trace: Trace | undefined,
    alone: boolean,
  ): Handover<Part> {
    const { listener, reached, failures = 0 } = message.note;
    const part = new Part(
      message,
      recipient,
      isHome,
      Math.max(failures, trace?.failures ?? 0),
      this.#created++,
    );
    const admitted = trace !== undefined || (listener !== undefined && reached !== 'nothing');
    part.handover = this.#peers.feed.handover(
      recipient.fed,
      part,
      alone || admitted ? { admitted, alone, earlier: trace?.passage } : undefined,
    );
    message.parts.push(part);
    message.pending++;
    recipient.move(part, 'busy');
    return part.handover;
  }

  /** Binds a part whose message was lost to that message, which has come back. */
  rebind(part: Part, message: Message, isHome: boolean): void {
    part.recipient.move(part, 'left');
    Object.assign(part, { message, isHome });
    message.parts.push(part);
    message.pending++;
    this.resume(part);
  }

  resume(part: Part): void {
    part.recipient.move(part, stateOf(part));
    part.handover.resume();
  }

  /** Whether the part's handler may start now. If not, the part is resumed or withdrawn later. */
  mayRun(part: Part, place: object): boolean {
    const { isolation, changes } = this.#peers;
    if (part.state === 'adrift') changes.announce();
    else if (this.#awaitsAnswers(part))
      void changes.until(() => !this.#awaitsAnswers(part)).then(() => part.isLive && part.handover.resume());
    else return isolation.admits(part, place);
    return false;
  }

  /** Every failure is kept where it happened, until `Retries` has decided what follows. */
  failed(failure: Failure<Part>): true {
    this.#peers.retries.failed(failure);
    for (const { tag } of failure.handovers) this.moved(tag);
    return true;
  }

  /** The part has entered or left a window, or has failed. */
  moved(part: Part): void {
    if (!part.isLive) return;
    const { handBack, changes } = this.#peers;
    if (part.state !== 'adrift') part.recipient.move(part, stateOf(part));
    // An operator is on the stack.
    if (part.state === 'kept' && part.message.state === 'leaving')
      void Promise.resolve().then(() => handBack.withdraw(part));
    changes.announce();
  }

  ended(part: Part, ended: Ended): void {
    const { verdict, outcome } = ended;
    const { retries, changes } = this.#peers;
    if (part.failed) retries.ended();
    if (part.letter === 'stored') this.#done(part, true);
    else if (verdict === 'cutOff') this.#cutOff(part);
    else if (verdict === 'failed') this.#failedUnkept(part, ended);
    else if (part.handover.passage?.wasSwallowed(!!outcome))
      this.#bury(part, new Error('its pipe had seen the event before, and swallowed it'));
    else this.#done(part, outcome !== undefined);
    changes.announce();
  }

  /**
   * After a crash a lane may have events twice, as in 1 2 3 1 2 3. If the second 1 ran before the broker knew
   * that the first 3 was done, another crash would make 3 follow 1.
   */
  #awaitsAnswers({ message: { lane, mayRepeat, event }, recipient }: Part): boolean {
    if (!mayRepeat || !recipient.ordered || lane === undefined || event.key === undefined) return false;
    return this.#peers.open.isAnswering(lane, event.key);
  }

  #done(part: Part, wasDelivered: boolean): void {
    const { message } = part;
    part.recipient.move(part, 'done');
    if (message.state === 'lost') return this.#peers.returning.remember(part);
    if (wasDelivered) message.record('done');
    this.#peers.open.settle(message);
  }

  #cutOff(part: Part): void {
    part.recipient.move(part, 'cutOff');
    if (part.recipient.isPresent || part.message.state === 'lost') this.#peers.returning.remember(part);
    this.#peers.handBack.add(part);
  }

  /** Its listener was removed while it ran, so its next try is for whoever reads the lane. */
  #failedUnkept(part: Part, { error, failedInCompany }: Ended): void {
    if (!failedInCompany && !this.#peers.retries.allowsAnother(part, error)) return this.#bury(part, error);
    part.failures++;
    this.#cutOff(part);
  }

  /** The bus has let it go unhandled, so it cannot be tried again where it was. */
  #bury(part: Part, error: unknown): void {
    void this.#peers.letters.buryPart(part, error, part.failures + 1).then((isStored) => {
      if (isStored) this.#done(part, true);
      else this.#cutOff(part);
      this.#peers.changes.announce();
    });
  }
}

const stateOf = ({ handover, failed }: Part): 'kept' | 'failing' | 'busy' =>
  handover.isKept ? 'kept' : failed ? 'failing' : 'busy';
