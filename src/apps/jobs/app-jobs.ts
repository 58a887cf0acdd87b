import { Subscription } from 'rxjs';
import type { Handler, ListenerOptions } from '../../bus/index.js';
import { internalsOf } from '../../bus/internals.js';
import { onAbort } from '../../support/on-abort.js';
import type { JobOptions, JobRun } from '../app-bus.js';
import type { AppListeners } from '../app-listeners.js';
import { sameValue } from '../home/same-value.js';
import type { Surroundings } from '../surroundings.js';
import { JobTimer, type Schedule } from './job-timer.js';

/** A job that has not ended. It is also a listener of the bus, with the same `app` and `name`. */
export interface ScheduledJob {
  readonly app: string;
  readonly name: string;
  /** In words, such as `daily at 07:30`. */
  readonly schedule: string;
  /** On the bus's clock. null once its last run is due. */
  readonly nextTime: number | null;
}

/** The listener through which the jobs of one name run. It outlives each, so that their counts add up. */
interface Runner {
  readonly options: ListenerOptions;
  readonly handle: Subscription;
  /** That of the bus, once the listener has joined it. */
  subscription?: Subscription;
}

interface Job {
  readonly schedule: Schedule;
  readonly timer: JobTimer;
  readonly handle: Subscription;
}

const TOPIC = 'headgate.job.';

/** Names that have no job now, and whose counts are still listed. An app may make up a name for each job. */
const MAX_IDLE_NAMES = 100;

/** The jobs of one version of one app. */
export class AppJobs {
  readonly #jobs = new Map<string, Job>();
  readonly #runners = new Map<string, Runner>();
  readonly #idleNames = new Set<string>();
  /** The handler of each run. An event that somebody published on a job's topic is not among them. */
  readonly #runs = new WeakMap<object, Handler>();
  readonly #app: string;
  readonly #surroundings: Surroundings;
  readonly #listeners: AppListeners;
  /** The jobs of the version that this one replaces, at the moment of the swap. */
  predecessors: readonly ScheduledJob[] = [];

  constructor(app: string, surroundings: Surroundings, listeners: AppListeners) {
    this.#app = app;
    this.#surroundings = surroundings;
    this.#listeners = listeners;
  }

  list(): ScheduledJob[] {
    return Array.from(this.#jobs, ([name, { schedule, timer }]) => ({
      app: this.#app,
      name,
      schedule: schedule.words,
      nextTime: timer.nextTime,
    }));
  }

  add(call: string, schedule: Schedule, handler: Handler, { signal, ...options }: JobOptions): Subscription {
    const { bus, clock, timers } = this.#surroundings;
    const { name } = options;
    this.#jobs.get(name)?.handle.unsubscribe();
    const runner = this.#runnerFor(call, name, options as ListenerOptions);
    const handle = new Subscription();
    /** Its run that has not begun. A busy bus must not pile up more, to run them all at once later. */
    let waiting: JobRun | undefined;
    const timer = new JobTimer(clock, (dueTime) => {
      if (waiting) return;
      const run: JobRun = (waiting = { name, dueTime });
      const stopWaiting = (): void => {
        if (waiting === run) waiting = undefined;
      };
      this.#runs.set(run, (event, ctx) => {
        stopWaiting();
        return handler(event, ctx);
      });
      internalsOf(bus).deliverTo(runner.subscription!, TOPIC + name, run, () => {
        stopWaiting();
        if (timer.nextTime === null) handle.unsubscribe();
      });
    });

    this.#jobs.set(name, { schedule, timer, handle });
    this.#idleNames.delete(name);
    handle.add(timer.life);
    handle.add(() => this.#end(name, runner));
    runner.handle.add(handle);
    timers.add(timer.life);
    if (signal?.aborted) handle.unsubscribe();
    else if (signal) handle.add(onAbort(signal, () => handle.unsubscribe()));
    this.#listeners.attachments.do(() => timer.start(schedule, this.#overdue(name, schedule)));
    return handle;
  }

  /** Importing an app holds up the timers, so a save may fall between a job's time and its run. */
  #overdue(name: string, { words }: Schedule): number | undefined {
    const due = this.predecessors.find((job) => job.name === name && job.schedule === words)?.nextTime;
    return typeof due === 'number' && due <= this.#surroundings.bus.scheduler.now() ? due : undefined;
  }

  #runnerFor(call: string, name: string, options: ListenerOptions): Runner {
    const known = this.#runners.get(name);
    if (known && sameValue(known.options, options)) return known;
    known?.handle.unsubscribe();

    const runs = this.#runs;
    const runner: Runner = { options, handle: new Subscription() };
    const listener = this.#listeners.add(call, name, () => {
      runner.subscription = this.#surroundings.bus.on(
        TOPIC + name,
        (event, ctx) => runs.get(event.data as object)!(event, ctx),
        {
          ...options,
          app: this.#app,
          where: (event) => runs.has(event.data as object) && (!options.where || options.where(event)),
        },
      );
      return { subscription: runner.subscription };
    });
    this.#runners.set(name, runner);
    runner.handle.add(() => listener.unsubscribe());
    listener.add(() => {
      runner.handle.unsubscribe();
      this.#runners.delete(name);
      this.#idleNames.delete(name);
    });
    return runner;
  }

  #end(name: string, { handle, subscription }: Runner): void {
    this.#jobs.delete(name);
    if (handle.closed) return;
    this.#idleNames.add(name);
    const [oldest] = this.#idleNames;
    if (this.#idleNames.size > MAX_IDLE_NAMES) this.#runners.get(oldest!)?.handle.unsubscribe();
    if (subscription) internalsOf(this.#surroundings.bus).cancelWaiting(subscription);
  }
}
