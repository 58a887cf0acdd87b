import type { Job, Ticket, Work } from '../../engine/job.js';
import { NOTHING, REPLACED, type Ending } from '../../engine/outcome.js';
import { fedDeliveriesOf, type FedDelivery } from './handover.js';
import { givesWay } from './leaders.js';
import { canSplit, split } from './split.js';
import type { Failure, FeedWatcher, Handover } from './types.js';

/** How often each value of a ticket has failed. */
const counts = new WeakMap<Ticket, Map<unknown, number>>();

/** Asks the watcher whether a job that has failed is to stay where it is. If so, it waits there for its word. */
export function keepFailure<Tag>(
  watcher: FeedWatcher<Tag>,
  job: Job,
  ending: Ending,
  again: () => void,
): boolean {
  const failure = new KeptFailure<Tag>(job, ending, again);
  const isOutdated = givesWay(job);
  if (!isOutdated && !watcher.failed(failure)) return (failure.isKept = false);
  failure.keep();
  if (isOutdated) job.settle('cancelled', REPLACED);
  return true;
}

class KeptFailure<Tag> implements Failure<Tag>, Work {
  readonly handovers: readonly Handover<Tag>[];
  readonly error: unknown;
  readonly count: number;
  readonly key: unknown;
  readonly blocksLine: boolean;
  isKept = true;
  readonly #deliveries: FedDelivery<Tag>[];
  readonly #job: Job;
  readonly #ending: Ending;
  readonly #again: () => void;

  constructor(job: Job, ending: Ending, again: () => void) {
    const ticket = job.ticket!;
    const byValue = counts.get(ticket) ?? new Map<unknown, number>();
    this.count = (byValue.get(job.value) ?? 0) + 1;
    counts.set(ticket, byValue.set(job.value, this.count));
    this.#deliveries = fedDeliveriesOf(ticket);
    this.handovers = this.#deliveries.map(({ handover }) => handover);
    this.error = ending.error;
    this.key = job.key;
    this.blocksLine =
      job.owner === this.#listener && !!job.lines?.length && this.#listener.options.mode === 'queued';
    this.#job = job;
    this.#ending = { ...ending, attempts: job.attempts, since: job.since, retried: job.retried };
    this.#again = again;
  }

  get canSplit(): boolean {
    return canSplit(this.#job, this.#listener);
  }

  get #listener(): FedDelivery<Tag>['handover']['target'] {
    return this.#deliveries[0]!.handover.target;
  }

  keep(): void {
    const job = this.#job;
    if (job.outcome) return void (this.isKept = false);
    job.work = this;
    job.enter(job.owner!.retries, this.#ending.outcome);
    job.attempts = 0;
    job.since = job.retried = undefined;
    job.waited = true;
    for (const delivery of this.#deliveries) delivery.addFailure(job);
    job.holdAs('work');
    for (const delivery of this.#deliveries) if (!delivery.isEnded) delivery.rest(this.#ending);
  }

  unsubscribe(): void {
    this.isKept = false;
    for (const delivery of this.#deliveries) delivery.removeFailure(this.#job);
    this.#deliveries[0]!.handover.feeder.watcher.released(this);
  }

  sleep(): void {
    if (this.isKept) this.#job.holdAs('asleep');
  }

  retry(): void {
    if (this.#resume()) this.#again();
  }

  split(): void {
    if (!this.canSplit) return this.retry();
    if (this.#resume()) split(this.#job, this.#listener);
  }

  giveUp(): void {
    if (!this.isKept) return;
    for (const delivery of this.#deliveries) delivery.gaveUp ??= this.#ending;
    const job = this.#job;
    const ticket = job.ticket!;
    // It has been counted and reported, so it leaves with no ending of its own.
    job.stopWork();
    job.ticket = undefined;
    ticket.release(NOTHING, job);
    job.settle('handled');
  }

  #resume(): boolean {
    if (!this.isKept) return false;
    for (const delivery of this.#deliveries) delivery.wakeUp();
    this.#job.stopWork();
    return true;
  }
}
