import { filter, firstValueFrom, ReplaySubject, Subject, type Subscription } from 'rxjs';
import { reportTo } from '../support/report.js';
import type { Run } from '../operators/run.js';
import { Runner, type Progress } from '../operators/runner.js';
import { FairSemaphore } from '../engine/semaphore.js';
import { createAmbient, type Ambient } from './listening/ambient.js';
import { Backlog } from './lifecycle/backlog.js';
import { BusWarning } from './errors.js';
import { FanOut } from './routing/fan-out.js';
import type { Listener } from './listening/listener.js';
import type { Settings } from './options.js';
import type { Publication } from './publishing/publication.js';
import { Router } from './routing/router.js';
import { StallWatch } from './lifecycle/stall-watch.js';
import type { Activity, OutcomeCounts, RunningHandler } from './stats.js';

/** The state that the parts of one bus share. */
export class Core implements Progress {
  readonly router = new Router<Publication>();
  readonly listeners = new Map<Subscription, Listener>();
  /** Of every listener that there has been. */
  readonly outcomes: OutcomeCounts = {};
  readonly activity = new Subject<Activity>();
  /** Emits when shutdown begins. */
  readonly closing$ = new ReplaySubject<void>(1);
  /** Emits when the drain is over. */
  readonly closed$ = new ReplaySubject<void>(1);
  state: 'open' | 'closing' | 'closed' = 'open';
  readonly ambient: Ambient | undefined;
  readonly backlog: Backlog;
  readonly runner: Runner;
  readonly fanOut: FanOut;
  readonly #stallWatch: StallWatch;

  constructor(readonly settings: Settings) {
    const { scheduler } = settings;
    this.ambient = settings.ambientContext === false ? undefined : createAmbient();
    this.backlog = new Backlog(settings.maxBacklog);
    this.runner = new Runner(new FairSemaphore(settings.maxConcurrentDispatches), scheduler, this);
    this.fanOut = new FanOut(this.router, this.backlog, () => this.eased());
    this.#stallWatch = new StallWatch(settings.stallWarningMs, scheduler, (blocked, ms) => {
      const holders = new Set(this.running().map(({ listener }) => listener));
      const message =
        `${blocked} deliveries wait, and no handler has started or ended for ${ms} ms. ` +
        `Slots are held by: ${[...holders].join(', ') || 'nobody'}. ` +
        'A handler that awaits a publish should use ctx.publish, and every stream must be read.';
      this.warn(new BusWarning('stall', message));
    });
  }

  get isIdle(): boolean {
    return this.backlog.size === 0 && this.runner.runs.size === 0 && !this.fanOut.busy;
  }

  /** The handler that the calling code runs within, if the platform can tell and it has not ended. */
  get caller(): Run | undefined {
    const run = this.ambient?.current();
    return run?.active ? run : undefined;
  }

  whenIdle(): Promise<void> {
    return this.isIdle
      ? Promise.resolve()
      : firstValueFrom(this.backlog.eased$.pipe(filter(() => this.isIdle)));
  }

  running(): RunningHandler[] {
    return (this.runner.runs.toArray() as Run<Publication>[]).flatMap((run) => {
      const { delivery, since, tenant } = run;
      if (!delivery) return [];
      const waitingOn: RunningHandler['waitingOn'] = run.publishing
        ? 'publish'
        : run.sleeps > 0
          ? 'sleep'
          : undefined;
      const listener = delivery.scope.hooks as Listener;
      const hold = { since, borrowed: !!tenant?.lender };
      return Object.assign(listener.identify(delivery), hold, waitingOn && { waitingOn });
    });
  }

  warn(warning: BusWarning): void {
    const { onWarning = ({ message }): void => console.warn('%s', `headgate: ${message}`) } = this.settings;
    reportTo(onWarning, warning, undefined, 'warning');
  }

  blocked(change: 1 | -1): void {
    this.#stallWatch.blocked(change);
  }

  started(): void {
    this.#stallWatch.moved();
  }

  ended(): void {
    this.#stallWatch.moved();
    this.eased();
  }

  /** To be called whenever work has ended. */
  eased(): void {
    if (this.isIdle) this.#stallWatch.rest();
    this.backlog.announce();
  }
}
