import { Subscription } from 'rxjs';
import type { Job, Place } from '../job.js';
import type { Scope } from '../scope.js';
import { WaitGroup } from './lending.js';
import { FairSemaphore, type Waiter } from './semaphore.js';

export interface QueueOptions {
  /** The most values that may wait in one line. With a `key`, each key has its own. */
  maxQueued?: number | undefined;
  /** Which value goes when the line is past `maxQueued`. The default is `drop_newest`. */
  overflow?: 'drop_newest' | 'drop_oldest' | undefined;
}

export interface LineOptions extends QueueOptions {
  /** How many jobs it lets through at a time. */
  readonly width: number;
  /** Whoever stands in it waits for its head alone. */
  readonly hasHead?: boolean;
  readonly perAttempt?: boolean | undefined;
}

/** Lets some jobs through at a time, in order. A job keeps its place until it has settled and stopped. */
export class Line<T> extends FairSemaphore<Waiter & { job: Job<T> }> implements Place {
  /** Under `restart`: the job that the next one cancels. */
  latest: Job<T> | undefined = undefined;
  spend: (() => void) | undefined = undefined;
  /** Its head, as lending sees it. */
  private group: WaitGroup | undefined = undefined;

  constructor(
    private readonly scope: Scope<T>,
    private readonly options: LineOptions,
    private readonly pass: (job: Job<T>, line: Line<T>) => void,
    private readonly onIdle?: () => void,
  ) {
    super(options.width);
  }

  get perAttempt(): boolean | undefined {
    return this.options.perAttempt;
  }

  join(job: Job<T>): void {
    this.setGroup(job);
    if (this.tryAcquire()) return this.letThrough(job);

    const { maxQueued = Infinity, overflow } = this.options;
    const waiter = { job, start: (): void => this.letThrough(job) };
    const resumes = job.ticket?.resumes;
    let ahead;
    if (resumes) for (let at = this.queue.first; at?.value.job.ticket?.resumes; at = at.next) ahead = at;
    const place = (job.work = resumes ? this.queue.insert(waiter, ahead) : this.queue.push(waiter));
    // Between `release` and `wake`, the first in the queue are as good as through.
    let through = this.slots - this.inUse;
    if (this.waiting - through > maxQueued && !job.attempts && !job.ticket?.admitted) {
      let oldest = this.queue.first;
      while (through-- > 0) oldest = oldest?.next;
      (overflow === 'drop_oldest' ? oldest?.value.job : job)?.settle('queueDropped');
    }
    if (job.work === place) this.waits(job);
  }

  /** Gives a place to a job that runs already, and so cannot be made to wait. */
  seat(job: Job<T>): void {
    this.setGroup(job);
    this.inUse++;
    this.latest = job;
    (job.lines ??= []).push(this);
  }

  override wake(): void {
    super.wake();
    if (this.inUse + this.waiting === 0) this.onIdle?.();
  }

  private setGroup(job: Job<T>): void {
    job.group = this.scope.group ?? (this.options.hasHead ? (this.group ??= new WaitGroup()) : undefined);
  }

  /** A handler waits for a job that must stand in line, unless that would close a circle. */
  private waits(job: Job<T>): void {
    this.scope.waits(job);
    const { ticket, group } = job;
    const wait = ticket?.wait;
    if (!wait?.hold.job || !group || job.groupWait) return;
    if (wait.hold.isAwaitedBy(group)) return ticket!.defer();
    const until = (job.groupWait = new Subscription());
    group.addWaiter(wait, until);
  }

  private letThrough(job: Job<T>): void {
    job.work = undefined;
    (job.lines ??= []).push(this);
    this.pass(job, this);
  }
}

/** A line for each key. A key whose line is empty has no state. */
export function keyedLines<T>(
  scope: Scope<T>,
  options: LineOptions,
  pass: (job: Job<T>, line: Line<T>) => void,
): (key: unknown) => Line<T> {
  const lines = new Map<unknown, Line<T>>();

  function add(key: unknown): Line<T> {
    const line: Line<T> = new Line(scope, options, pass, () => lines.get(key) === line && lines.delete(key));
    lines.set(key, line);
    return line;
  }

  return (key) => lines.get(key) ?? add(key);
}
