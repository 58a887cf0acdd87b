import type { Chained, Link } from '../support/list.js';
import { describe } from './group-store.js';
import type { Hold, Holder, Holds } from './holds.js';
import { MessageWork, type WorkOwner, type WorkParts } from './message-work.js';
import type { Dispatch, WindowExit } from './port.js';
import { readRedeliveryNote } from './wire/note.js';
import type { Session } from './connection/session.js';
import type { Suspects } from './receive/suspects.js';
import type { IncomingMessage } from './adapter.js';

/** What the messages of one inbox share. */
export interface MessageParts extends WorkParts {
  readonly group: string;
  readonly holds: Holds;
  readonly suspects: Suspects;
  readonly onHeld: () => void;
  readonly onWindowEnded: (message: TakenMessage, exit: WindowExit) => boolean;
  readonly onEnded: (message: TakenMessage) => void;
}

/**
 * One message, from when it is taken until it is acknowledged or goes back. It is acknowledged only when
 * every delivery has ended, and each that was not done is stored in the broker as a redelivery or a dead
 * letter. The one exception is a window that outlasts its hold.
 */
export class TakenMessage implements WorkOwner, Holder, Chained<TakenMessage> {
  previous: TakenMessage | undefined = undefined;
  next: TakenMessage | undefined = undefined;
  readonly sequence: number;
  readonly work: MessageWork;
  isLeaving = false;
  isEnded = false;
  private hold: Link<Hold> | undefined = undefined;
  private isHeld = false;
  private isOverdue = false;

  /** @param session The connection that it came on. It is unset once the message has been answered. */
  constructor(
    private readonly parts: MessageParts,
    readonly message: IncomingMessage,
    public session: Session | undefined,
  ) {
    this.work = new MessageWork(parts, this);
    this.sequence = parts.stats.received++;
    parts.stats.unacknowledged++;
  }

  /** With `deaths`, it becomes a dead letter and is not run. */
  begin(deaths?: number): void {
    const { group } = this.parts;
    const { onlyFor = group } = this.message;
    const note = readRedeliveryNote(this.message.note);
    this.work.isIncomplete = false;
    if (onlyFor !== group) this.update();
    else if (deaths) this.work.condemn(note, deaths);
    else this.work.deliver(note);
  }

  /**
   * Stops what has not begun in these messages, which are given oldest first. Each then ends when its
   * running handlers have.
   */
  static giveBack(messages: readonly TakenMessage[]): void {
    for (const message of messages) {
      message.isLeaving = true;
      message.work.pending++;
    }
    // From the back, so that withdrawing one delivery does not let the next in its line begin.
    for (const message of [...messages].reverse()) message.withdrawAll();
    for (const { work } of messages) work.finishPending();
  }

  withdraw(dispatch: Dispatch): void {
    const { session } = this;
    // What was acknowledged early, and has no way back, is better flushed than lost.
    if (!session && !this.parts.store.canPostpone) return;
    dispatch.withdraw(session && (session.error || !dispatch.hasBegun) ? 'waiting' : 'held');
  }

  keeps(exit: WindowExit): boolean {
    return this.parts.onWindowEnded(this, exit);
  }

  endBatches(): void {
    for (const dispatch of this.work.dispatches) dispatch.endBatches();
  }

  endHold(): void {
    this.isOverdue = true;
    if (!this.isHeld) return;
    this.endBatches();
    if (this.isHeld && !this.work.isIn('batch')) this.acknowledgeEarly();
  }

  update(): void {
    if (this.isEnded) return;
    const { work } = this;
    const isBusy = work.pending > 0 || work.isIn('active');
    const isHolding = !isBusy && (work.isIn('batch') || work.isIn('window'));
    this.setHeld(isHolding && !this.isLeaving && this.session !== undefined);
    // It was in a `project` when it was given back, and an operator is on the stack now.
    if (isHolding && this.isLeaving) void Promise.resolve().then(() => this.withdrawAll());
    if (!isBusy && !isHolding) this.end();
    this.parts.changes.announce();
  }

  private withdrawAll(): void {
    for (const dispatch of this.work.dispatches) this.withdraw(dispatch);
  }

  private setHeld(isHeld: boolean): void {
    const { stats, holds, onHeld } = this.parts;
    // An operator is on the stack, and must not be made to emit from within itself.
    if (isHeld && this.isOverdue) void Promise.resolve().then(() => this.endHold());
    if (isHeld === this.isHeld) return;
    this.isHeld = isHeld;
    stats.held += isHeld ? 1 : -1;
    if (!isHeld || this.isOverdue) return;
    this.hold ??= holds.add(this);
    onHeld();
  }

  private acknowledgeEarly(): void {
    const { stats, report, settings } = this.parts;
    const { work } = this;
    work.pending++;
    this.setHeld(false);
    stats.acknowledgedEarly++;
    this.answer(true, () => work.finishPending());
    report.onceAMinute(
      'acknowledged-early',
      `${describe(work.event)} was acknowledged while a window holds it, so a crash would lose it. ` +
        `maxHeld is ${settings.maxHeld}, and maxHoldMs is ${settings.maxHoldMs}`,
    );
  }

  private end(): void {
    const { stats, holds, report, onEnded } = this.parts;
    const { work, session } = this;
    if (work.cutOff && (!session || (work.hasProgress && !work.isIncomplete))) return work.storeCutOff();

    this.isEnded = true;
    if (this.hold) holds.remove(this.hold);
    const isDone = !work.cutOff && !work.isIncomplete;
    if (session) {
      if (isDone && work.event && !work.hasProgress) stats.unmatched++;
      return this.answer(isDone, () => onEnded(this));
    }
    const { event } = work;
    if (!isDone) report.always('abandoned', `${describe(event)} was acknowledged early, and is lost`, event);
    onEnded(this);
  }

  /** Acknowledges it or gives it back. If the connection is over, the broker does the latter by itself. */
  private answer(isDone: boolean, then: () => void): void {
    const { stats } = this.parts;
    const { message } = this;
    const session = this.session!;
    const answered = (): void => {
      stats.unacknowledged--;
      then();
    };
    this.session = undefined;
    session
      .call(() => (isDone ? message.ack() : message.release?.()))
      .then(
        () => {
          if (!isDone) stats.released++;
          else if (!this.work.hasRemainder) stats.acknowledged++;
          if (isDone && message.attempt > 1) this.parts.suspects.acknowledged(message);
          answered();
        },
        (error: unknown) => {
          session.end(error);
          answered();
        },
      );
  }
}
