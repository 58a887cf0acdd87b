import { asyncScheduler, Subscription, type SchedulerLike } from 'rxjs';
import { Alarm } from '../support/alarm.js';
import { Chain } from '../support/list.js';
import type { Run } from './run.js';
import type { FairSemaphore } from '../engine/semaphore.js';

/** For whoever watches that work moves. None of them may throw. */
export interface Progress {
  /** A delivery began (1) or ceased (-1) to wait for a slot, or for its turn in a line. */
  blocked(change: 1 | -1): void;
  started(): void;
  ended(): void;
}

/**
 * Runs a task before any timer can fire, and as late as the platform allows. Node's `nextTick` waits for
 * the whole microtask queue, so a long run of quick handlers pays for it once.
 */
function beforeTimers(task: () => void): void {
  const { process } = globalThis as { process?: { nextTick?(task: () => void): void } };
  if (process?.nextTick) process.nextTick(task);
  else queueMicrotask(() => queueMicrotask(task));
}

/** The running handlers of any number of listeners, and the one timer that times them out. */
export class Runner {
  readonly runs = new Chain<Run>();
  /** The timers of `ctx.sleep`. One that a handler does not await outlives it, until this is unsubscribed. */
  readonly sleeps = new Subscription();
  readonly #alarm: Alarm;
  /** The earliest deadline among the runs that began in this turn. */
  #unwatched = Infinity;

  constructor(
    readonly semaphore: FairSemaphore,
    readonly scheduler: SchedulerLike = asyncScheduler,
    readonly progress?: Progress,
  ) {
    this.#alarm = new Alarm(scheduler, () => this.#timeOutDue());
  }

  /** Makes sure that the run is timed out at its deadline. */
  watch(run: Run): void {
    this.#alarm.ringBy(run.since + run.timeoutMs);
  }

  /**
   * `watch`, at the end of this turn: a handler that is done by then never costs a timer. A scheduler of
   * the user's may be virtual, and be flushed within the turn, so it gets its timer at once.
   */
  watchSoon(run: Run): void {
    if (this.scheduler !== asyncScheduler) return this.watch(run);
    const deadline = run.since + run.timeoutMs;
    if (deadline >= this.#unwatched) return;
    if (this.#unwatched === Infinity) beforeTimers(this.#endTurn);
    this.#unwatched = deadline;
  }

  ended(): void {
    if (this.runs.size === 0) this.#alarm.clear();
    this.progress?.ended();
  }

  readonly #endTurn = (): void => {
    const deadline = this.#unwatched;
    this.#unwatched = Infinity;
    if (this.runs.size === 0) return;
    if (deadline <= this.scheduler.now()) this.#timeOutDue();
    else this.#alarm.ringBy(deadline);
  };

  #timeOutDue(): void {
    const now = this.scheduler.now();
    for (const run of this.runs.toArray()) {
      // A run that began in the future shows that the clock was set back.
      run.since = Math.min(run.since, now);
      if (run.since + run.timeoutMs <= now) run.timeOut();
    }
    for (const run of this.runs.toArray()) this.watch(run);
  }
}
