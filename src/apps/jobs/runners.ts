import { Subscription } from 'rxjs';
import type { Bus, Handler, ListenerOptions } from '../../bus/index.js';
import { internalsOf } from '../../bus/internals.js';
import { LOCAL } from '../../bus/listening/registration.js';
import type { JobRun } from '../app-bus.js';
import { sameValue } from '../home/same-value.js';

interface Runner {
  readonly options: ListenerOptions;
  readonly subscription: Subscription;
}

const TOPIC = 'headgate.job.';

/** Names that have no job now, and whose counts are still listed. An app may make up a name for each job. */
const MAX_IDLE_NAMES = 100;

/** Two Observables can be alike in every member, and still be two. */
const sameOptions = (a: ListenerOptions, b: ListenerOptions): boolean =>
  a.pauseWhile === b.pauseWhile && sameValue(a, b);

/** The listeners through which an app's jobs run, one for each name. Each outlives a job, so counts add up. */
export class Runners {
  readonly #byName = new Map<string, Runner>();
  readonly #idleNames = new Set<string>();
  /** The handler of each run. An event that somebody published on a job's topic is not among them. */
  readonly #runs = new WeakMap<object, Handler>();
  readonly #app: string;
  readonly #bus: Bus;

  constructor(app: string, bus: Bus) {
    this.#app = app;
    this.#bus = bus;
  }

  /** Gives a job the listener of its name until `job` ends. If the listener ends first, so does the job. */
  lend(name: string, options: ListenerOptions, job: Subscription): void {
    const { subscription } = this.#runnerFor(name, options);
    const link = new Subscription(() => job.unsubscribe());
    this.#idleNames.delete(name);
    subscription.add(link);
    job.add(() => {
      link.unsubscribe();
      if (subscription.closed) return;
      this.#idleNames.add(name);
      const [oldest] = this.#idleNames;
      if (this.#idleNames.size > MAX_IDLE_NAMES) this.#byName.get(oldest!)?.subscription.unsubscribe();
      internalsOf(this.#bus).cancelWaiting(subscription);
    });
  }

  run(run: JobRun, handler: Handler, onEnded: () => void): void {
    const { subscription } = this.#byName.get(run.name)!;
    this.#runs.set(run, handler);
    internalsOf(this.#bus).deliverTo(subscription, TOPIC + run.name, run, onEnded);
  }

  /** Ends the listeners that have no job. */
  endIdle(): void {
    for (const name of this.#idleNames) this.#byName.get(name)?.subscription.unsubscribe();
  }

  #runnerFor(name: string, options: ListenerOptions): Runner {
    const known = this.#byName.get(name);
    if (known && sameOptions(known.options, options)) return known;
    known?.subscription.unsubscribe();

    const runs = this.#runs;
    const subscription = this.#bus.on(
      TOPIC + name,
      (event, ctx) => runs.get(event.data as object)!(event, ctx),
      {
        ...options,
        ...{ [LOCAL]: true },
        app: this.#app,
        where: (event) => runs.has(event.data as object) && (!options.where || options.where(event)),
      },
    );
    const runner = { options, subscription };
    this.#byName.set(name, runner);
    subscription.add(() => {
      this.#byName.delete(name);
      this.#idleNames.delete(name);
    });
    internalsOf(this.#bus).adoptRunning(subscription);
    return runner;
  }
}
