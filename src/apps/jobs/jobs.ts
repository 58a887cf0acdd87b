import type { Subscription } from 'rxjs';
import type { Handler, ListenerOptions } from '../../bus/index.js';
import type { JobRun } from '../app-bus.js';
import type { Logger } from '../logger.js';
import type { Notebook } from '../store/notebook.js';
import type { Surroundings } from '../surroundings.js';
import { watchCall } from '../watch-call.js';
import { JobTimer } from './job-timer.js';
import { Runners } from './runners.js';
import {
  isFrequent,
  repeats,
  resume,
  type Progress,
  type RepeatingSchedule,
  type Schedule,
} from './schedule.js';

/** A job or a stored timer that has not ended. A job is also a listener, with the same `app` and `name`. */
export interface ScheduledJob {
  readonly app: string;
  readonly name: string;
  /** In words, such as `daily at 07:30`. */
  readonly schedule: string;
  /** On the bus's clock. null once its last run is due. */
  readonly nextTime: number | null;
  /** The zone of the app's local times. */
  readonly timeZone: string;
}

/** A job as an app has asked for it. */
export interface JobOrder {
  readonly name: string;
  readonly schedule: Schedule;
  readonly handler: Handler;
  readonly options: ListenerOptions;
  readonly graceMs: number;
  /** When it was asked for. */
  readonly time: number;
  /** The version of the app that asked. A later one has a higher number. */
  readonly version: number;
  /** The app's handle. The job ends with it, and it with the job. */
  readonly handle: Subscription;
}

interface Job extends JobOrder {
  readonly timer: JobTimer;
  /** Its run that has not begun. A busy bus must not pile up more, to run them all at once later. */
  waiting?: JobRun;
  /** The host has ended it, and the app has not. Its progress is kept for the next version. */
  interrupted?: boolean;
}

/** A version has this long to schedule a job again, as it may from an `immediate` handler, and keep its phase. */
const CLAIM_MS = 60_000;

/** The jobs of one app, through all its versions. */
export class Jobs {
  readonly #jobs = new Map<string, Job>();
  readonly #app: string;
  readonly #surroundings: Surroundings;
  readonly #logger: Logger;
  readonly #progress: Notebook<Progress>;
  readonly #runners: Runners;
  /** When the present version started, until the progress that it has not claimed is forgotten. */
  #startedAt: number | undefined;

  constructor(app: string, surroundings: Surroundings, logger: Logger, progress: Notebook<Progress>) {
    this.#app = app;
    this.#surroundings = surroundings;
    this.#logger = logger;
    this.#progress = progress;
    this.#runners = new Runners(app, surroundings.bus);
  }

  get(name: string): JobOrder | undefined {
    return this.#jobs.get(name);
  }

  list(): ScheduledJob[] {
    return Array.from(this.#jobs, ([name, { schedule, timer }]) => ({
      app: this.#app,
      name,
      schedule: schedule.words,
      nextTime: timer.nextTime,
      timeZone: this.#surroundings.place().timeZone,
    }));
  }

  /** The names of the `runIn` jobs whose time has not come. */
  waitingOnce(): string[] {
    const jobs = [...this.#jobs.values()];
    return jobs.flatMap(({ name, schedule, timer }) =>
      repeats(schedule) || timer.nextTime === null ? [] : name,
    );
  }

  /** Takes the place of the job of that name. Returns the function that starts its timer. */
  add(order: JobOrder): () => void {
    const { clock, timers } = this.#surroundings;
    const { name, schedule, handle } = order;
    this.#jobs.get(name)?.handle.unsubscribe();
    this.#runners.lend(name, order.options, handle);
    const job: Job = { ...order, timer: new JobTimer(clock, (dueTime) => this.#ring(job, dueTime)) };
    this.#jobs.set(name, job);
    handle.add(job.timer.life);
    handle.add(() => {
      this.#jobs.delete(name);
      if (repeats(schedule) && !job.interrupted && !timers.closed) this.#progress.note(name, undefined);
    });
    timers.add(job.timer.life);
    return () => (repeats(schedule) ? this.#resume(job, schedule) : job.timer.once(schedule.delayMs));
  }

  versionStarted(): void {
    this.#startedAt = this.#surroundings.clock.now();
  }

  /** At a reload the repeating jobs end, since the new version says which there are. A `runIn` goes on. */
  end(which: 'repeating' | 'all'): void {
    for (const job of this.#jobs.values()) {
      if (which === 'repeating' && !repeats(job.schedule)) continue;
      job.interrupted = true;
      job.handle.unsubscribe();
    }
    this.#runners.endIdle();
  }

  #resume(job: Job, schedule: RepeatingSchedule): void {
    const { name, timer, graceMs } = job;
    if (timer.life.closed) return;
    this.#forgetUnclaimed(name);
    const known = this.#progress.entries.get(name);
    const after = known?.schedule === schedule.words ? known.after : job.time;
    const now = this.#surroundings.bus.scheduler.now();
    const missed = resume(timer, schedule, { after, now, graceMs });
    this.#noteProgress(job, timer.after);
    if (missed === undefined) return;
    this.#logger.warn(
      `The job '${name}' missed its run of ${new Date(missed).toISOString()}, while the app was not running. ` +
        `That is more than its graceMs of ${graceMs} ago, so the run is not made up`,
    );
  }

  /** A job that an earlier version had, and that this one did not schedule at its start, begins anew. */
  #forgetUnclaimed(newcomer?: string): void {
    if (this.#startedAt === undefined || this.#surroundings.clock.now() - this.#startedAt < CLAIM_MS) return;
    this.#startedAt = undefined;
    for (const name of this.#progress.entries.keys())
      if (name === newcomer || !this.#jobs.has(name)) this.#progress.note(name, undefined);
  }

  /** A run counts as made from when its handler begins, but not while it waits to be tried again. */
  #ring(job: Job, dueTime: number): void {
    if (job.waiting) return;
    const run = (job.waiting = { name: job.name, dueTime });
    let before = this.#progress.entries.get(job.name)?.after;
    const noteAsMade = (): void => {
      if (job.waiting === run) job.waiting = undefined;
      this.#noteProgress(job, job.timer.after);
    };
    const handler: Handler = (event, ctx) => {
      noteAsMade();
      return watchCall(
        () => job.handler(event, ctx),
        (succeeded) => succeeded || before === undefined || this.#noteProgress(job, before),
      );
    };
    this.#forgetUnclaimed();
    this.#runners.run(run, handler, () => {
      // A handler that has timed out may still throw.
      before = undefined;
      // What a shutdown has cancelled is still to be made up.
      if (!this.#surroundings.timers.closed) noteAsMade();
      if (!repeats(job.schedule)) job.handle.unsubscribe();
    });
  }

  #noteProgress({ name, schedule, timer, handle }: Job, after: number): void {
    if (!repeats(schedule) || handle.closed) return;
    const progress = { schedule: schedule.words, after };
    if (isFrequent(schedule, after, timer.nextTime)) this.#progress.noteInMemory(name, progress);
    else this.#progress.note(name, progress);
  }
}
