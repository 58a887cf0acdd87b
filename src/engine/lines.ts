import { oneOf, wholeNumber, type Rule, type Rules } from '../support/check.js';
import type { Job } from './job.js';
import type { WaitGroup } from './lending.js';
import { REPLACED } from './outcome.js';
import { FairSemaphore, type Waiter } from './semaphore.js';

/** What happens to a value that arrives while another with its key is running. */
export type Mode = 'parallel' | 'single' | 'restart' | 'queued';

export interface QueueOptions {
  /** The most values that may wait in one line. With a `key`, each key has its own. */
  maxQueued?: number;
  /** Which value goes when the line is past `maxQueued`. The default is `drop_newest`. */
  overflow?: 'drop_newest' | 'drop_oldest';
}

export const aMode: Rule = /* @__PURE__ */ oneOf('parallel', 'single', 'restart', 'queued');

export const queueRules: Rules<QueueOptions> = {
  maxQueued: /* @__PURE__ */ wholeNumber(0),
  overflow: /* @__PURE__ */ oneOf('drop_newest', 'drop_oldest'),
};

export function checkQueueOptions(call: string, hasLine: boolean, options: QueueOptions): void {
  if (!hasLine && (options.maxQueued ?? options.overflow) !== undefined) {
    throw new TypeError(
      `${call}: maxQueued and overflow are allowed only with mode 'queued', or a listener's concurrency or keyConcurrency`,
    );
  }
}

/** One step of a job's way. It passes the job on, keeps it or settles it. */
export type Step<T> = (job: Job<T>) => void;

export interface LineOptions<T> extends QueueOptions {
  /** Called when a job comes to a line, before it is let through or made to wait. */
  onJoin?(job: Job<T>, line: Line<T>): void;
  onWait?(job: Job<T>): void;
}

/** Lets `width` jobs through at a time, in order. A job keeps its place until it has settled and stopped. */
export class Line<T> extends FairSemaphore<Waiter & { job: Job<T> }> {
  /** For a listener's `queued` line: its head, as lending sees it. */
  group: WaitGroup | undefined;
  /** Under `restart`: the job that the next one cancels. */
  latest: Job<T> | undefined;
  readonly #options: LineOptions<T>;
  readonly #pass: Step<T>;
  readonly #onIdle: (() => void) | undefined;

  constructor(width: number, options: LineOptions<T>, pass: Step<T>, onIdle?: () => void) {
    super(width);
    this.#options = options;
    this.#pass = pass;
    this.#onIdle = onIdle;
  }

  join(job: Job<T>): void {
    const options = this.#options;
    options.onJoin?.(job, this);
    // A job that runs already comes from a listener that has been replaced. It cannot be made to wait.
    if (job.running) this.inUse++;
    if (job.running || this.tryAcquire()) return this.#letThrough(job);

    const place = (job.work = this.queue.push({ job, start: () => this.#letThrough(job) }));
    // Between `release` and `wake`, the first in the queue are as good as through.
    let through = this.slots - this.inUse;
    if (this.waiting - through > (options.maxQueued ?? Infinity)) {
      let oldest = this.queue.first;
      while (through-- > 0) oldest = oldest?.next;
      (options.overflow === 'drop_oldest' ? oldest?.value.job : job)?.settle('queueDropped');
    }
    if (job.work === place) options.onWait?.(job);
  }

  override wake(): void {
    super.wake();
    if (this.inUse + this.waiting === 0) this.#onIdle?.();
  }

  #letThrough(job: Job<T>): void {
    if (!job.running) job.work = undefined;
    (job.lines ??= []).push(this);
    this.#pass(job);
  }
}

/** The mode rule, for each key on its own. `width` is that of a `queued` line. A key with no job has no state. */
export function overlap<T>(mode: Mode, options: LineOptions<T>, pass: Step<T>, width = 1): Step<T> {
  if (mode === 'parallel') return pass;
  const lines = new Map<unknown, Line<T>>();

  function addLine(key: unknown): Line<T> {
    const onIdle = (): unknown => lines.get(key) === line && lines.delete(key);
    // Under `restart` nobody waits. The line only keeps the key for as long as it has a job.
    const line: Line<T> =
      mode === 'restart'
        ? new Line(Infinity, options, (job) => replace(job, line), onIdle)
        : new Line(width, options, pass, onIdle);
    lines.set(key, line);
    return line;
  }

  function replace(job: Job<T>, line: Line<T>): void {
    const earlier = line.latest;
    if (earlier?.ticket && !earlier.outcome && job.ticket?.yieldsTo?.(earlier.ticket))
      return job.settle('cancelled', REPLACED);
    line.latest = job;
    earlier?.settle('cancelled', REPLACED);
    if (!job.outcome) pass(job);
  }

  return (job) => {
    const line = lines.get(job.key) ?? addLine(job.key);
    if (mode === 'single' && !line.open && !job.running) job.settle('suppressed');
    else line.join(job);
  };
}
