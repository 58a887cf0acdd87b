import type { Job, Ticket } from '../../../engine/job.js';
import type { Tally } from '../../../engine/tally.js';
import { List } from '../../../support/list.js';
import { deliveriesOf } from '../../listening/delivery.js';
import type { Cause, Run } from '../run.js';

/** Where a queue's values go. */
export interface Taker {
  readonly isBlocked: boolean;
  take(value: unknown, ticket: Ticket | undefined): void;
  complete(): void;
}

/**
 * The values that wait before an input which cannot take them now: one of a busy `concatMap`, or one that is not
 * subscribed. It drains in a loop and gives way to timers, so its length costs no stack. It outlives a subscription
 * that an error has ended, and goes on with the next.
 */
export class Queue {
  /** Its source has completed. That goes on after the last value. */
  completes = false;
  readonly #jobs = new List<Job>();
  readonly #run: Run;
  readonly #tally: Tally;
  #isDue = false;

  constructor(
    run: Run,
    tally: Tally,
    public taker: Taker,
  ) {
    this.#run = run;
    this.#tally = tally;
  }

  /** Whatever comes now must go behind what it has. */
  get isBusy(): boolean {
    return this.#jobs.size > 0 || this.completes;
  }

  push(value: unknown, ticket: Ticket | undefined, first = false): void {
    if (this.#run.refuses(ticket)) return;
    const job = this.#run.hold(value, ticket, this.#tally);
    job.work = first ? this.#jobs.insert(job) : this.#jobs.push(job);
    job.holdAs('work');
    this.wake();
  }

  /** Its taker may have room. */
  wake(): void {
    if (this.#isDue || !this.isBusy || this.taker.isBlocked) return;
    this.#isDue = true;
    const run = this.#run;
    run.later(() => run.core.runner.pacer.run(() => this.#passOne()));
  }

  /** Nobody will take its values. */
  discard(cause: Cause | undefined): void {
    const run = this.#run;
    this.completes = false;
    for (let job; (job = this.#jobs.shift());) {
      const resent = cause?.resent;
      // No state is left before it, so its event can pass the pipe from the top.
      for (const delivery of resent && job.ticket ? deliveriesOf(job.ticket) : [])
        if (!resent!.has(delivery) && resent!.add(delivery)) run.restart(delivery);
      if (cause?.outcome === 'failed' && !resent) run.fail(job, cause);
      else job.settle(cause?.outcome === 'cancelled' ? 'cancelled' : 'suppressed');
    }
  }

  #passOne(): void {
    const run = this.#run;
    const { taker } = this;
    this.#isDue = false;
    if (taker.isBlocked || run.closed) return;
    const job = this.#jobs.shift();
    run.resume(job?.ticket, () => {
      if (job) {
        job.work = undefined;
        taker.take(job.value, job.ticket);
        run.later(() => job.settle('handled'));
      } else if (this.completes) {
        this.completes = false;
        taker.complete();
      }
      this.wake();
    });
  }
}
