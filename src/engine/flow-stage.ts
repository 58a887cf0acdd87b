import type { Observable, SchedulerLike } from 'rxjs';
import type { Ending, Ticket, TicketHolder } from './ticket.js';

/** An `Attempt` at a `project`, which is named in this way because it imports this file. */
interface Project {
  run(): void;
}

/** One of our operators in a flow, or one run of stock operators, as an operator within it sees it. */
export interface FlowStage {
  /** That of the value which is passing through now. */
  readonly ticket: Ticket | undefined;
  readonly scheduler: SchedulerLike;
  /** Its operators have been unsubscribed, or are being so one by one. */
  readonly unsubscribed: boolean;
  /** Emits when nothing is to be held any longer, because the bus is shutting down. */
  readonly flush$: Observable<unknown>;
  /** Each `batch` in it keeps a function here that emits what it holds. */
  readonly batchEnds: Set<() => void>;
  /** Takes the ticket of the value that is passing through, for an operator that keeps that value. */
  takeTicket(): Ticket | undefined;
  /** Gives `ticket` to whatever comes out of the stage while `emit` runs. */
  carry(ticket: Ticket | undefined, emit: () => void): void;
  /** Fails the deliveries behind a value, or if it has none, one of its own. */
  fail(ticket: Ticket | undefined, error: unknown): void;
  /** What an operator in it discards while `work` runs gets this ending. */
  discarding(ending: Ending, work: () => void): void;
  /** Gives up the ticket of a job that has settled in an operator. */
  release(job: Ending & TicketHolder, operatorClosed: boolean): void;
  /** Runs a task soon, but not while earlier values still wait for the listener's handler. */
  whenHandlerIsFree(task: () => void): void;
  /** Runs a `project` as the listener's handlers run, with their timeout and async context. */
  run(attempt: Project): void;
  /** Reports an error that changes no outcome. */
  report(ticket: Ticket | undefined, error: unknown): void;
}

/**
 * The stage that is being subscribed to, or that a value is passing through. An operator that is subscribed
 * meanwhile, however deeply it is nested, belongs to that stage.
 */
export const current: { stage: FlowStage | undefined } = { stage: undefined };

export function withStage(stage: FlowStage | undefined, work: () => void): void {
  const outer = current.stage;
  current.stage = stage;
  try {
    work();
  } finally {
    current.stage = outer;
  }
}
