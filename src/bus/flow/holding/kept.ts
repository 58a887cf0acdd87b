import type { Hold, Job, Ticket } from '../../../engine/job.js';
import type { Tally } from '../../../engine/tally.js';
import type { Run } from '../run.js';

const LET_GO =
  'keeps more events in an RxJS operator than a quarter of maxBacklog. The oldest now count as done, ' +
  'though their values may come out later. Use batch or debounce from headgate/operators, or raise maxBacklog';

/** How an operator's output relates to what it keeps. */
export type Order = 'oldest' | 'all' | 'any';

export interface Claim {
  readonly jobs: Job[];
  /** The value is an array of just these jobs' values. */
  readonly isBuffer?: boolean;
}

/** The values that a stock operator has taken from one input, and has neither emitted nor begun work on. */
export class Kept {
  /** In order of arrival. One that was cancelled stays, since its value is still in the operator. */
  #entries: { job: Job; order: number }[] = [];
  #first = 0;
  /** How many of the oldest have come out or been passed over. */
  #used = 0;
  #kind: Hold | undefined;
  /** Those from this index on have not been told how they are held. */
  #untold = 0;
  /** A buffer has come out, and others that overlap it may still be open. */
  hasBuffered = false;
  readonly #run: Run;

  constructor(run: Run) {
    this.#run = run;
  }

  get size(): number {
    return this.#entries.length - this.#first;
  }

  get jobs(): Job[] {
    return this.#last(this.size);
  }

  /** @param keepsCount The operator goes by position, so even an entry that has ended must keep its place. */
  add(value: unknown, ticket: Ticket, tally: Tally, keepsCount: boolean, first = false): void {
    while (!keepsCount && this.#used === 0 && this.#canForgetOldest) this.#take(1);
    const entry = { job: this.#run.hold(value, ticket, tally), order: this.#run.order++ };
    if (first) this.#entries.splice((this.#untold = this.#first), 0, entry);
    else this.#entries.push(entry);
  }

  shift(): Job | undefined {
    return this.#take(1)[0];
  }

  /** Finds the jobs that lie behind a value which the operator emits. Where that is in doubt, it is all of them. */
  claim(value: unknown, order: Order): Claim {
    const { size } = this;
    if (order === 'oldest') {
      const entry = this.#entries[this.#first + this.#used++];
      return { jobs: entry ? [entry.job] : [] };
    }
    const isIt = ({ job }: { job: Job }): boolean => Object.is(job.value, value);
    if (Array.isArray(value) && !(size > 0 && isIt(this.#entries.at(-1)!))) {
      // A buffer has been open until now, so it holds the latest values.
      const jobs = this.#last(value.length);
      const skipped = value.length - jobs.length;
      if (jobs.every((job, index) => Object.is(job.value, value[skipped + index])))
        return { jobs, isBuffer: (this.hasBuffered = true) };
    }
    const index = order === 'any' ? this.#entries.findLastIndex(isIt) - this.#first : -1;
    this.#used = index < 0 ? size : Math.max(this.#used, index + 1);
    return { jobs: index < 0 ? this.jobs : [this.#entries[this.#first + index]!.job] };
  }

  /** After a buffer: all are used but the latest `count`, and those that came after the order `since`. */
  useBefore(since: number, count: number): void {
    this.hasBuffered = false;
    while (this.#used < this.size - count && this.#entries[this.#first + this.#used]!.order < since)
      this.#used++;
  }

  /** Gives up those that are used, or else all. Their tickets' other holders decide the outcome. */
  release(all = false): void {
    const jobs = this.#take(all ? this.size : this.#used);
    if (jobs.length > 0)
      this.#run.later(() => jobs.forEach((job) => job.settle(job.waited ? 'handled' : 'suppressed')));
  }

  /** Tells the tickets why they are held. What no work will move comes under the bus's budget. */
  holdAs(kind: Hold): void {
    const from = kind === this.#kind ? Math.max(this.#untold, this.#first) : this.#first;
    this.#kind = kind;
    this.#untold = this.#entries.length;
    for (let index = from; index < this.#entries.length; index++) this.#tell(this.#entries[index]!.job, kind);
  }

  /** A cancelled value must be known if it comes out, for as long as there is room to remember it. */
  get #canForgetOldest(): boolean {
    const outcome = this.#entries[this.#first]?.job.outcome;
    return outcome === 'cancelled' ? this.size > this.#run.core.backlog.limit : !!outcome;
  }

  #tell(job: Job, kind: Hold): void {
    if (job.outcome) return;
    const { core, listener } = this.#run;
    const letGo = (): void => {
      listener.warnOnce('untracked', LET_GO);
      job.settle('suppressed');
    };
    job.work?.unsubscribe();
    job.work = kind === 'asleep' || kind === 'timer' ? core.budget.add(kind, letGo) : undefined;
    job.holdAs(kind);
  }

  #last(count: number): Job[] {
    return this.#entries.slice(Math.max(this.#first, this.#entries.length - count)).map(({ job }) => job);
  }

  #take(count: number): Job[] {
    const jobs = this.#entries.slice(this.#first, this.#first + count).map(({ job }) => job);
    this.#first += jobs.length;
    this.#used = Math.max(0, this.#used - count);
    if (this.#first * 2 >= this.#entries.length) {
      this.#entries = this.#entries.slice(this.#first);
      this.#untold = Math.max(0, this.#untold - this.#first);
      this.#first = 0;
    }
    return jobs;
  }
}
