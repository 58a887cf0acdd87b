import type { Unsubscribable } from 'rxjs';
import type { Chain, Chained } from '../support/list.js';
import type { Ending, Outcome } from './outcome.js';
import type { Wait, WaitGroup } from './slots/lending.js';
import type { Tally } from './tally.js';

/** A wait, or an attempt. Unsubscribing stops it, and `wake` then hands on what that has freed. */
export interface Work extends Unsubscribable {
  wake?(): void;
  /** Gives up its place in the wait for a slot, and asks anew, so that its ticket may hold it back. */
  askAgain?(): void;
}

/** A line that has let a job through. */
export interface Place {
  release(): void;
  wake(): void;
  /** Set where the place is good for one attempt. It is called, in place of `release`, once that has begun. */
  spend?: (() => void) | undefined;
  /** The place is given up when an attempt fails, and taken again for the next. */
  readonly perAttempt?: boolean | undefined;
}

/**
 * Why a value is held where a publisher should not simply wait for it: in a `window` or a `batch` of ours, for
 * `work` whose end the bus cannot foresee, under a stock operator's `timer`, or `asleep` until a later event.
 */
export type Hold = 'window' | 'batch' | 'work' | 'timer' | 'asleep';

/**
 * Travels beside a value, and stands for the deliveries behind it: one, or those of a batch. They settle
 * once every `retain` has had its `release`. Outside a bus, values have no ticket.
 */
export interface Ticket {
  /** The handler's publish that waits for it. */
  readonly wait: Wait | undefined;
  /** Its event's fan-out is still on the stack. */
  readonly arriving: boolean;
  /** Its listener has taken the event before, so no step sheds it to save work. */
  readonly admitted?: boolean;
  /** It takes the place of a value that stood at the head of its lines, so it goes before those that wait there. */
  readonly resumes?: boolean;
  /** It shares no `batch` with other events, since it may be the one that fails or kills the process. */
  readonly alone?: boolean;
  retain(job?: Job): void;
  release(ending: Ending, job?: Job): void;
  /** One of its values begins (1) or ceases (-1) to be held. */
  hold(kind: Hold, change: 1 | -1): void;
  /** Lets its publisher go on without it. With `forGood`, not even a full backlog makes anybody wait for it. */
  defer(forGood?: boolean): void;
  /** `defer`, if its publisher is a handler. */
  deferHandler(): void;
  /** Offers a failed job to whoever brought the event. If that takes it, it calls `again` or settles the job. */
  readonly offer?: ((job: Job, failure: Ending, again: () => void) => boolean) | undefined;
  /** Whether a job must not ask for a slot yet. If so, the ticket calls `goOn` later, or settles the job. */
  holdsBack?(job: Job, goOn: (job: Job) => void): boolean;
  /** An operator of a pipe has passed its value on, or has dropped it at once. */
  met?(operator: object, hasPassed: boolean): void;
  /** Its value has gone on as the latest of its key, at a step where the latest is all that counts. */
  leads?(step: object, key: unknown, as?: Ticket): void;
}

/** Whom a job belongs to. */
export interface Owner {
  /** Those that have not settled. */
  readonly jobs: Chain<Job>;
  readonly closed: boolean;
  /** Where its failed jobs wait for their next try. */
  readonly retries: Tally;
  /** Reports a job's outcome. It must not throw. */
  settled(job: Job, outcome: Outcome): void;
  onEmpty: (() => void) | undefined;
}

/**
 * The one record of a value, from when an operator or a listener takes it until its outcome.
 *
 * Classes that are made for each value use `private`, not `#`: V8 builds them about a tenth faster.
 */
export class Job<T = unknown> implements Chained<Job>, Ending {
  owner: Owner | undefined = undefined;
  key: unknown = undefined;
  /** The step where it is. */
  at: Tally | undefined = undefined;
  outcome: Outcome | undefined = undefined;
  error: unknown = undefined;
  /** What it is doing now. */
  work: Work | undefined = undefined;
  held: Hold | undefined = undefined;
  /** Work on it is under way. That of a promise goes on after the job is cancelled. */
  running = false;
  /** It has not gone straight from its arrival to its handler. */
  waited = false;
  /** The lines that have let it through. It keeps its place in each until it has settled and stopped. */
  lines: Place[] | undefined = undefined;
  group: WaitGroup | undefined = undefined;
  /** Makes its publisher wait for the jobs ahead of it in a line. */
  groupWait: Unsubscribable | undefined = undefined;
  attempts = 0;
  since: number | undefined = undefined;
  retried: Ending['retried'] = undefined;
  previous: Job | undefined = undefined;
  next: Job | undefined = undefined;

  constructor(
    readonly value: T,
    public ticket: Ticket | undefined,
  ) {}

  /** From here on it counts, and must be settled. */
  join(owner: Owner): this {
    if (this.owner) return this;
    this.owner = owner;
    owner.jobs.add(this);
    this.ticket?.retain(this);
    return this;
  }

  /** Comes to a step. With `outcome`, the one before has lost it. */
  enter(step: Tally, outcome?: Outcome): void {
    this.at?.leave(outcome);
    this.at = step;
    step.in++;
    step.size++;
  }

  holdAs(kind: Hold | undefined): void {
    const { held, ticket } = this;
    if (kind === held) return;
    this.held = kind;
    if (kind) ticket?.hold(kind, 1);
    if (held) ticket?.hold(held, -1);
  }

  /** It is through its lines, so whoever waits for it no longer waits for those that were ahead of it. */
  leaveGroupWait(): void {
    this.groupWait?.unsubscribe();
    this.groupWait = undefined;
  }

  /** Stops what it is doing, and returns that. */
  stopWork(): Work | undefined {
    const { work } = this;
    this.work = undefined;
    work?.unsubscribe();
    if (this.held) this.holdAs(undefined);
    return work;
  }

  /** Settles it as a failure, unless whoever brought its event wants to try it `again` from here. */
  fail(failure: Ending, again: () => void): void {
    const { owner, ticket } = this;
    const isKept = !this.outcome && !owner!.closed && ticket?.offer?.(this, failure, again);
    if (!isKept) this.settle(failure.outcome!, failure.error);
  }

  /** Ends the job wherever it is. The first outcome stands. State changes first; waking comes last. */
  settle(outcome: Outcome, error?: unknown): void {
    if (this.outcome) return;
    const owner = this.owner!;
    this.outcome = outcome;
    this.error = error;
    owner.jobs.remove(this);
    this.at?.leave(outcome);
    this.groupWait?.unsubscribe();
    const work = this.stopWork();
    const lines = this.leaveLines();
    owner.settled(this, outcome);
    lines?.forEach(wake);
    work?.wake?.();
    if (owner.jobs.size === 0) owner.onEmpty?.();
  }

  /** For a job that has settled. Returns the lines that must be woken, the last that it joined first. */
  leaveLines(): Place[] | undefined {
    const { lines } = this;
    if (!lines || this.running) return undefined;
    this.lines = undefined;
    for (const line of lines) line.release();
    return lines.reverse();
  }
}

export const wake = (line: Place): void => line.wake();
