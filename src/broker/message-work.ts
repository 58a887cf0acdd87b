import { messageOf } from '../support/message-of.js';
import type { BusEvent } from '../bus/events.js';
import type { Changes } from './changes.js';
import { decode } from './wire/codec.js';
import type { LinkParts } from './connection/connector.js';
import { describe, type GroupStore, type Origin } from './group-store.js';
import type { Failure } from './wire/letter.js';
import type { Dispatch, Port, WindowExit } from './port.js';
import { isSameListener, type ListenerId, type RedeliveryNote } from './wire/note.js';
import type { Redelivery, RetryRules } from './retry-rules.js';
import { KILLS_ITS_PROCESS } from './receive/suspects.js';

export interface WorkParts extends LinkParts {
  readonly port: Port;
  readonly rules: RetryRules;
  readonly store: GroupStore;
  readonly changes: Changes;
  /** Whether the topic is among those that the group must handle. */
  readonly isRequired: (topic: string) => boolean;
}

export interface WorkOwner extends Origin {
  /** Called after any change to the work. */
  update(): void;
  /** Withdraws from the dispatch what a message that is leaving gives up. */
  withdraw(dispatch: Dispatch): void;
  /** Whether a delivery must wait at the end of its window. */
  keeps(exit: WindowExit): boolean;
}

/** The deliveries of one message. Each that is not done becomes a redelivery or a dead letter. */
export class MessageWork {
  event: BusEvent | undefined;
  /** There are several only after a pause that was spent in this process. */
  dispatches: Dispatch[] = [];
  /** Writes and pauses that are under way, and calls that must return before the work can end. */
  pending = 0;
  /** Something was done or stored, which would be repeated if the message went back whole. */
  hasProgress = false;
  /** A redelivery was stored. */
  hasRemainder = false;
  /** Something that is left to do is stored nowhere, as all of it is before the message begins. */
  isIncomplete = true;
  /** Deliveries that were cut off as the message was leaving. They are not stored if it can go back whole. */
  cutOff: Redelivery[] | undefined;

  constructor(
    private readonly parts: WorkParts,
    private readonly owner: WorkOwner,
  ) {}

  get isDelivering(): boolean {
    return this.dispatches.some(({ phase }) => phase !== 'ended');
  }

  isIn(phase: Dispatch['phase']): boolean {
    for (const dispatch of this.dispatches) if (dispatch.phase === phase) return true;
    return false;
  }

  deliver(note: RedeliveryNote): void {
    const event = this.decode(note);
    if (!event) return;
    const { port, isRequired } = this.parts;
    const { topic } = event;
    const { listener } = note;
    const departed = port.departedStreams(topic);
    const mustWait = (): boolean => !port.hasListener(topic) && (!port.takesNewEvents || isRequired(topic));
    this.pending++;
    if (!listener) {
      for (const stream of departed) this.setAside(note, stream);
      if (departed.length === 0 && mustWait()) this.setAside(note, undefined);
      else this.dispatch(event, note);
    } else if (port.hasListener(topic, listener)) {
      this.dispatch(event, note);
    } else if (mustWait() || departed.some((stream) => isSameListener(stream, listener))) {
      this.setAside(note, listener);
    } else {
      this.failed(note, listener, new Error('this process has no such listener'));
    }
    this.finishPending();
  }

  /** Makes the message a dead letter without running it. */
  condemn(note: RedeliveryNote, deaths: number): void {
    if (this.decode(note))
      this.deadLetter({ error: KILLS_ITS_PROCESS, listener: note.listener, attempts: deaths });
  }

  storeCutOff(): void {
    const { cutOff = [] } = this;
    this.cutOff = undefined;
    for (const redelivery of cutOff) this.postpone({ ...redelivery, delayMs: 0 }, 'postponed');
  }

  finishPending(): void {
    this.pending--;
    this.owner.update();
  }

  /** It is decoded for each attempt, since a handler may have changed the data. */
  private decode(note: RedeliveryNote): BusEvent | undefined {
    const { body, headers } = this.owner.message;
    try {
      return (this.event = decode(body, () => this.parts.scheduler.now(), headers).event);
    } catch (error) {
      this.deadLetter({ error: `Not a CloudEvent: ${messageOf(error)}`, attempts: 1 }, note);
      return undefined;
    }
  }

  private dispatch(event: BusEvent, note: RedeliveryNote): void {
    const { owner } = this;
    const dispatch = this.parts.port.dispatch(event, note, {
      isLastAttempt: this.parts.rules.isLastAttempt(note),
      done: () => void (this.hasProgress = true),
      failed: (listener, error) => this.failed(note, listener, error),
      cutOff: (listener, hadBegun) => {
        const redelivery = this.parts.rules.afterCutOff(note, listener, hadBegun);
        if (owner.isLeaving) (this.cutOff ??= []).push(redelivery);
        else this.postpone(redelivery, 'postponed');
      },
      phaseChanged: () => owner.update(),
      keeps: (exit) => owner.keeps(exit),
    });
    this.dispatches.push(dispatch);
    // A handler may have begun a shutdown.
    if (owner.isLeaving) owner.withdraw(dispatch);
  }

  private failed(note: RedeliveryNote, listener: ListenerId, cause: unknown): void {
    const redelivery = this.parts.rules.afterFailure(note, listener, cause);
    if (redelivery) {
      this.parts.stats.redelivered++;
      return this.postpone(redelivery, 'postponed');
    }
    const error = `${listener.name}: ${messageOf(cause)}`;
    const { failures = 0 } = note;
    this.deadLetter({ error, cause, listener, attempts: failures + 1 }, { listener, failures });
  }

  private setAside(note: RedeliveryNote, listener: ListenerId | undefined): void {
    const { rules, report } = this.parts;
    const whom = listener ? `its listener ${JSON.stringify(listener.name)}` : 'a listener for it';
    report.onceAMinute('set-aside', `${describe(this.event)} is set aside until a process has ${whom}`);
    this.postpone(rules.afterNoListener(note, listener), 'setAside');
  }

  private postpone(redelivery: Redelivery, counter: 'postponed' | 'setAside'): void {
    const { store, stats, changes, port } = this.parts;
    const { owner } = this;
    this.track(async () => {
      await store.inOrder(owner);
      if (await store.postpone(owner, redelivery)) {
        stats[counter]++;
        return (this.hasRemainder = true);
      }
      if (counter === 'setAside') stats.setAside++;
      stats.pausing++;
      await changes.pause(() => owner.isLeaving, redelivery.delayMs);
      const canGoOn = (): boolean => owner.isLeaving || !port.isFull;
      // Another may have taken the room by the time that this one is woken.
      while (!canGoOn()) await changes.until(canGoOn);
      stats.pausing--;
      if (owner.isLeaving) return false;
      this.dispatches = this.dispatches.filter(({ phase }) => phase !== 'ended');
      this.deliver(redelivery.note);
      return true;
    });
  }

  /** With `note`, a letter that the broker refuses is postponed, so that it cannot fill `prefetch` for good. */
  private deadLetter(failure: Omit<Failure, 'time'>, note?: RedeliveryNote): void {
    const { store, rules } = this.parts;
    const postpone = async (): Promise<boolean> => {
      const isStored = await store.postpone(this.owner, rules.afterRefusedLetter(note!));
      this.hasRemainder ||= isStored;
      return isStored;
    };
    this.track(() => store.deadLetter(this.owner, this.event, failure, note && postpone));
  }

  /** `work` resolves to whether what it was given is safe. */
  private track(work: () => Promise<boolean>): void {
    this.pending++;
    this.hasProgress = true;
    void work().then((isSafe) => {
      if (!isSafe) this.isIncomplete = true;
      this.finishPending();
    });
  }
}
