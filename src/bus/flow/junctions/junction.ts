import type { Subscription, Unsubscribable } from 'rxjs';
import type { Job, Ticket } from '../../../engine/job.js';
import type { Mark, Site } from '../../../engine/site.js';
import type { Caller } from '../../../engine/slots/lending.js';
import type { Kept } from '../holding/kept.js';
import type { Queue } from '../holding/queue.js';
import type { Cause, Run } from '../run.js';
import type { Stage } from '../stage.js';
import { originalOf, traitsOf, type AnySubscriber, type Traits } from './subscribers.js';

/** The smallest piece of a pipe that can be subscribed anew. As a rule, it is one subscription to one operator. */
export interface Section {
  readonly stage: Stage;
  /** Its subscriber, which is another after each renewal. */
  readonly output: Junction;
  readonly isOpening: boolean;
  /** Its input must wait for a renewal. */
  readonly isBlocked: boolean;
  /** A renewal is to come. */
  readonly isBroken: boolean;
  readonly hasSubscriber: boolean;
  /** It has no subscriber, and one may yet come. */
  readonly awaitsSubscriber: boolean;
  /** The events' work that is running in it. */
  running: number;
  /** It belongs to a group or a window that has ended, so it will not be subscribed again. */
  readonly isObsolete: boolean;
  /** The place of its output. */
  readonly seat: Seat;
  /** Counts a value that has left it. */
  passed(): void;
  /** Subscribes it anew as soon as no work is running in it. */
  renewWhenIdle(): void;
  /** Subscribes it anew after an error. With `pause`, that waits longer for each time that it fails again. */
  renewAfter(cause: Cause, pause: 'none' | 'blocking' | 'open'): void;
  workEnded(): void;
  /** Takes a value that its subscriber cannot take now. */
  arriveUnheard(value: unknown, ticket: Ticket | undefined): void;
  /** Follows a group or a window that its operator emits. Returns what is to go on in its place, if anything. */
  branch(observable: object): object | undefined;
}

/** A junction's place in its section. One that is subscribed in the same place later takes over its queue. */
export interface Seat {
  junction?: Junction;
  queue?: Queue;
  /** The places of its inputs, in the order in which they were subscribed. */
  inputs?: Seat[];
}

/** A notification that an operator is handling. */
export class Notice {
  emitted = false;
  /** The subscriber of the work that the operator has begun for it. */
  spawned: Junction | undefined = undefined;
  setTimer = false;
  /** Its value is kept, failed, or otherwise seen to. */
  isDone = false;
  /** The work that the operator may be about to begin, as the ambient context knows it. */
  caller: { -readonly [Name in keyof Caller]: Caller[Name] } | undefined = undefined;

  /** @param kind With `dequeue`, an inner subscription has ended, and the operator goes on with a kept value. */
  constructor(
    readonly input: Junction,
    readonly kind: 'next' | 'dequeue' | 'error' | 'complete',
    readonly value: unknown,
    readonly ticket: Ticket | undefined,
  ) {}
}

/** What an operator has subscribed to for an event. */
export interface EventWork {
  /** Unset once the work has ended, or is `untracked`. */
  job: Job | undefined;
  /** Where its value came in. */
  readonly input: Junction;
  /** It was begun for an error, so it may turn out to be the pipe itself, subscribed again. */
  readonly isFallback: boolean;
  readonly caller: Notice['caller'];
  isRunning: boolean;
  isUntracked?: boolean;
  /** It is a bare timer. */
  isTimer?: boolean;
  /** What it has emitted so far, while that is a batch's items in their order. */
  items?: unknown[] | undefined;
  watch?: Unsubscribable;
}

/**
 * One subscriber in a flow's tree of subscriptions. It is where two operators meet: the output of the one that
 * feeds it, and an input of the one that feeds its `parent`.
 *
 * An input is on the events' path, or is an event's work, or is beside the path: a side input, or a duration.
 */
export abstract class Junction implements Mark {
  readonly original: AnySubscriber;
  private knownTraits: Traits | undefined = undefined;
  onPath = false;
  /** Nothing but the order of subscription links it to its parent, as within `share` or a hand-written operator. */
  isLoose = false;
  /** It is a section's own output, which only passes on what it gets. */
  isOutlet = false;
  seat: Seat | undefined = undefined;

  // As an input.
  work: EventWork | undefined = undefined;
  isDuration = false;
  kept: Kept | undefined = undefined;
  /** It has held a value. With `idle`, that was while no work ran, so the operator is no queue. */
  hasHeld: false | 'busy' | 'idle' = false;
  /** Its operator begins work before it emits, so what it keeps meanwhile may be a queue. */
  queues = false;
  /** A shutdown has flushed its operator, or has found that it cannot. */
  flushed: 'spent' | 'stuck' | undefined = undefined;
  /** The site of our operator whose input it is. */
  ownSite: Site | undefined = undefined;

  // As an output.
  now: Notice | undefined = undefined;
  /** The inputs that keep something. */
  keepers: Set<Junction> | undefined = undefined;
  /** Of what they keep, the values behind the one that is being emitted. */
  leaving: readonly Job[] | undefined = undefined;
  /** Its timers and the inputs beside the path, each with the order of its birth, or 0 if it is there for good. */
  sides: Map<Subscription, number> | undefined = undefined;
  running = 0;
  untracked = 0;
  durations = 0;
  /** Some work or duration has ended since its last review. */
  hasEnded = false;
  /** The input of an operator that queues, and how much work it runs at a time. */
  queued: { input: Junction; limit: number } | undefined = undefined;
  /** Work that has completed while it was going on with its queue. */
  completed: Junction[] | undefined = undefined;
  /** How many inputs it has had. */
  inputs = 0;
  hasHadTimer = false;
  /** Its operator has a teardown of its own. `mergeMap` and `expand` have, and `exhaustMap` and `throttle` have not. */
  hasTeardown = false;
  /** A shutdown has flushed its operator, which would emit the same values again. */
  isSpent = false;
  isZip = false;
  /** It handles every notification, as the operators that make groups and windows do. */
  mayBranch = false;
  /** Has the first value that came to nothing here, while it is not known whether such values come out later. */
  swallowed: WeakSet<object> | undefined = undefined;
  isLate = false;
  /** It has answered an error by subscribing to something, so it may subscribe to its source again. */
  retries = false;
  /** To be called when that may have changed. */
  onChange: Set<() => void> | undefined = undefined;
  /** While it is set, nothing ends here. It gets the values and the ending, and says whether a value goes on. */
  rehearsal: { next(value: unknown): boolean; complete?(): void; error?(error: unknown): void } | undefined =
    undefined;

  constructor(
    readonly run: Run,
    readonly subscriber: AnySubscriber,
    public parent: Junction | undefined,
    readonly section: Section,
  ) {
    this.original = originalOf(subscriber);
  }

  /** They are not to be read while its subscriber is being added, which is before that has its handlers. */
  get traits(): Traits {
    return (this.knownTraits ??= traitsOf(this.subscriber));
  }

  /** It may be the input of `mergeMap` or its like, which calls a function of the user's to begin work. */
  get mayWork(): boolean {
    const { handlesCompletion, handlesError, cleansUp } = this.traits;
    return handlesCompletion && !handlesError && !cleansUp && this.hasHeld !== 'idle';
  }

  /** Its operator cannot take a value now. */
  get isBlocked(): boolean {
    const { parent, kept } = this;
    if (this.isOutlet) return !parent || parent.subscriber.closed || !this.section.hasSubscriber;
    if (this.subscriber.closed || parent?.isSpent || (parent && this.section.isBlocked)) return true;
    return parent?.queued?.input === this && (parent.running >= parent.queued.limit || kept!.size > 0);
  }

  /** The queue before it, which is made on first use. */
  abstract get queue(): Queue;
  /** Gives its operator a value, past the queue. */
  abstract take(value: unknown, ticket: Ticket | undefined): void;
  /** Gives it a value as if that had just come. */
  abstract arrive(value: unknown, ticket: Ticket | undefined): void;
  /** Makes the junction of a subscriber that feeds it. */
  abstract adopt(child: AnySubscriber): Junction;
  abstract site(isOwn: boolean): Site | undefined;
  abstract untrack(): void;
}

/** Gives a value that has failed to the same input again, or to the one in its place. Says whether there is one. */
export function resend({ seat }: Junction, value: unknown, ticket: Ticket): boolean {
  const input = seat?.junction;
  if (!input || (input.subscriber.closed && !input.section.isBroken)) return false;
  input.arrive(value, ticket);
  return true;
}
