import { filter, firstValueFrom, startWith, type Observable } from 'rxjs';
import type { Attempt } from '../../engine/attempt.js';
import type { Job, Ticket } from '../../engine/job.js';
import { isFailure, NOTHING, REPLACED, type Ending } from '../../engine/outcome.js';
import type { Runner } from '../../engine/runner.js';
import type { Site } from '../../engine/site.js';
import type { Tally, WaitReason } from '../../engine/tally.js';
import { withTickets } from './batch.js';
import { resend, type Junction } from './junctions/junction.js';
import { emitAgain } from './holding/keeping.js';
import type { Run } from './run.js';

/** The place of one of our operators in a flow. Its junction is the operator's input, or the root of the work that it is in. */
export class FlowSite implements Site {
  readonly runner: Runner;
  readonly timeoutMs: number;
  readonly closing$: Observable<unknown>;
  readonly batchEnds: Set<() => void>;
  readonly scopes: Site['scopes'];
  readonly #junction: Junction;
  readonly #run: Run;

  constructor(junction: Junction) {
    const { run } = junction;
    this.runner = run.core.projects;
    this.timeoutMs = run.timeoutMs;
    this.closing$ = run.core.closing$;
    this.batchEnds = run.batchEnds;
    this.scopes = run.scopes;
    this.#junction = junction;
    this.#run = run;
  }

  get ticket(): Ticket | undefined {
    const { work } = this.#junction;
    return work ? work.job?.ticket : this.#run.ticket;
  }

  get isClosing(): boolean {
    return this.#run.closed;
  }

  tally(name: string, reason?: WaitReason): Tally {
    return this.#junction.section.stage.tally(name, reason);
  }

  refuses(): boolean {
    return this.#run.refuses(this.ticket);
  }

  emit(ticket: Ticket | undefined, send: () => void): void {
    // With no ticket it is a group's, and the value has brought its own.
    if (!ticket) return send();
    // The job that holds the ticket may be cancelled on the way.
    ticket.retain();
    this.#run.resume(ticket, send);
    ticket.release(NOTHING);
  }

  emitBatch(jobs: readonly Job[], send: (values: unknown[]) => void): void {
    const { work, parent } = this.#junction;
    const values = jobs.map(({ value }) => value);
    if (work) return send(values);
    const contents = {
      values,
      items: jobs,
      resend: (value: unknown, ticket: Ticket) => emitAgain(parent!, value, ticket),
    };
    withTickets(
      jobs.map(({ ticket }) => ticket),
      contents,
      (ticket) => this.emit(ticket, () => send(values)),
    );
  }

  run(attempt: Attempt): void {
    this.#run.listener.run(attempt);
  }

  release(job: Job, ending: Ending): void {
    const run = this.#run;
    if (job.ticket) job.ticket.release(ending, job);
    else if (isFailure(ending.outcome)) run.failAlone(ending);
  }

  /** It fares as a stock operator's would: work is cancelled or fails, and a kept value is dropped or goes again. */
  discard(job: Job): void {
    const junction = this.#junction;
    const run = this.#run;
    const { value, ticket, attempts } = job;
    if (!ticket) return;
    if (!junction.work && !attempts && run.cause && !run.closed) junction.queue.push(value, ticket, true);
    run.judge((cause) => {
      const isTorn = !junction.work && attempts > 0 && cause?.outcome === 'failed' && cause.ticket !== ticket;
      if (isTorn)
        run.fail(run.hold(value, ticket, this.tally('kept')), cause, (...again) =>
          resend(junction, ...again),
        );
      const isChoice = !cause?.outcome && attempts > 0;
      ticket.release(
        cause?.outcome === 'cancelled' ? job : isChoice ? { outcome: 'cancelled', error: REPLACED } : NOTHING,
        job,
      );
    });
  }

  report(ticket: Ticket | undefined, error: unknown): void {
    this.#run.report({ ticket }, error);
  }

  cutShort(): boolean {
    const { work, subscriber } = this.#junction;
    if (work) subscriber.complete();
    return !!work;
  }

  whenHandlerIsFree(task: () => void): void {
    whenHandlerIsFree(this.#run, task);
  }
}

/** Runs a task once no value waits for the listener's handler and `isReady` holds, and never within this call. */
export function whenHandlerIsFree(
  { core, listener }: Run,
  task: () => void,
  isReady = (): boolean => true,
): void {
  const isFree = (): boolean => isReady() && !listener.tallies.some(({ reason, size }) => reason && size > 0);
  const free$ = core.workEnded$.pipe(startWith(undefined), filter(isFree));
  // Never within the end of some work, which may be part of the listener's removal.
  void Promise.resolve()
    .then(() => firstValueFrom(free$))
    .then(task);
}
