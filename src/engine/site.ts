import type { Observable } from 'rxjs';
import type { Attempt } from './attempt.js';
import type { Job, Owner, Ticket } from './job.js';
import type { Ending } from './outcome.js';
import type { Runner } from './runner.js';
import type { Tally, WaitReason } from './tally.js';

/** Where one of our operators stands in a flow: on the events' path, or within one event's work. */
export interface Site {
  /** That of the value which is arriving. */
  readonly ticket: Ticket | undefined;
  /** Lists the flow's running `project`s, and has the bus's clock. */
  readonly runner: Runner;
  readonly timeoutMs: number;
  /** Emits when nothing is to be held any longer, because the bus is shutting down. */
  readonly closing$: Observable<unknown>;
  /** Each `batch` keeps a function here that emits what it holds. */
  readonly batchEnds: Set<() => void>;
  /** Each of our operators is listed here until it ends. */
  readonly scopes: Set<Pick<Owner, 'jobs'>>;
  /** The flow's operators are being unsubscribed, one by one. */
  readonly isClosing: boolean;
  tally(name: string, reason?: WaitReason): Tally;
  /** Whether the arriving value belongs to no event, and the bus has no room for it. */
  refuses(): boolean;
  /** Gives `ticket` to the value that `send` emits. */
  emit(ticket: Ticket | undefined, send: () => void): void;
  /** Emits the values of some jobs as one, whose ticket stands for all of theirs. */
  emitBatch(jobs: readonly Job[], send: (values: unknown[]) => void): void;
  /** Runs a `project` in the async context of its event. */
  run(attempt: Attempt): void;
  /** Gives up the ticket of a job that has settled. */
  release(job: Job, ending: Ending): void;
  /** The same, for a job that was cancelled because the operator was unsubscribed. */
  discard(job: Job): void;
  /** Reports an error that changes no outcome. */
  report(ticket: Ticket | undefined, error: unknown): void;
  /** Ends an event's work in which the operator has failed, so that nothing follows it. Says whether it did. */
  cutShort(): boolean;
  /** Runs a task soon, but not while earlier values still wait for the listener's handler. */
  whenHandlerIsFree(task: () => void): void;
}

/** What a flow has put on a subscriber of its own. */
export interface Mark {
  /** @param isOwn The operator that asks has this very subscriber as its input. */
  site?(isOwn: boolean): Site | undefined;
  /** Frees the work that the subscriber stands for. */
  untrack(): void;
}

export const MARK = /* @__PURE__ */ Symbol('headgate');

export interface Marked {
  [MARK]?: Mark | undefined;
  readonly destination?: object | null | undefined;
}

/** The nearest mark on a subscriber, or on those that it feeds. */
export function markOf(subscriber: object): Mark | undefined {
  let at: Marked | null | undefined = subscriber;
  while (at && !at[MARK]) at = at.destination;
  return at?.[MARK];
}

/** The work that is being subscribed to right now. `untracked` needs it where a `share` hides whom it feeds. */
export const subscribing: { work: Mark | undefined } = { work: undefined };
