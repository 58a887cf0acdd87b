import { Subject, Subscription, type Observable } from 'rxjs';
import type { Activity, BusEvent, BusWarning } from '../bus/index.js';
import { isFailure } from '../engine/outcome.js';
import { reportTo } from '../support/report.js';
import type {
  BusGauges,
  Health,
  JobSummary,
  ListenerReport,
  ListenerSummary,
  RunningSummary,
} from './api-types.js';
import { Blame, HolderProbe } from './blame.js';
import { FailureLog } from './failure-log.js';
import { History } from './history.js';
import type { MonitorOptions, WatchedBus } from './options.js';
import { Recorder } from './recorder.js';
import { Roster } from './roster.js';
import { gaugesOf, summariseRun } from './summaries.js';

const printWarning = ({ message }: BusWarning): void => console.warn('%s', `headgate: ${message}`);

/**
 * All that the monitor knows of a bus. Only `#note` runs on the dispatch path, and everything that it
 * adds to has a fixed size. The rest happens once an interval, or when a request asks.
 */
export class Watcher {
  readonly roster: Roster;
  readonly failures = new FailureLog();
  readonly history: History;
  readonly intervalMs: number;
  /** Emits at the end of each interval, and completes at `close`. */
  readonly ticks = new Subject<BusGauges>();
  /** Hears of each settled delivery whose handler was called. */
  onRun: (waitMs: number, runMs: number) => void = () => {};
  readonly #bus: WatchedBus;
  readonly #jobs: MonitorOptions['jobs'];
  readonly #probe: HolderProbe;
  readonly #recorder: Recorder | undefined;
  readonly #subscription = new Subscription();
  #busClosed = false;
  #closing: Promise<void> | undefined;

  constructor(bus: WatchedBus, options: MonitorOptions) {
    const { store, payloads, intervalMs = 1000, onWarning = printWarning } = options;
    this.#bus = bus;
    this.#jobs = options.jobs;
    this.#probe = new HolderProbe(bus.running);
    this.intervalMs = intervalMs;
    this.roster = new Roster(bus.listeners);
    this.history = new History(this.gauges());
    this.#recorder =
      store &&
      new Recorder(store, {
        roster: this.roster,
        failures: this.failures,
        now: () => bus.scheduler.now(),
        warn: (warning) => reportTo(onWarning, warning, undefined, 'warning'),
      });

    this.#subscription.add(
      bus.activity$.subscribe({
        next: (activity) => this.#note(activity),
        complete: () => (this.#busClosed = true),
      }),
    );
    if (payloads) {
      const events = bus.observe('*') as Observable<BusEvent>;
      this.#subscription.add(events.subscribe((event) => this.failures.remember(event)));
    }
    // Real time, even on a virtual clock: people read the page, and an endless timer would jam a flush.
    const timer = setInterval(() => this.#tick(), intervalMs).unref();
    this.#subscription.add(() => clearInterval(timer));
  }

  get closed(): boolean {
    return this.#subscription.closed;
  }

  gauges(): BusGauges {
    return gaugesOf(this.#bus.stats(), this.#bus.running(), this.#bus.scheduler.now());
  }

  listeners(): ListenerSummary[] {
    this.roster.refresh();
    return this.roster.summaries();
  }

  report(id: number): ListenerReport | undefined {
    this.roster.refresh();
    const summary = this.roster.summary(id);
    if (!summary) return undefined;
    const { blame, failedBeforeRun = 0, cancelledInRun = 0 } = this.roster.find(id) ?? {};
    const runs = this.#bus.running().filter(({ listenerId }) => listenerId === id);
    return {
      ...summary,
      // An aborted promise runs on after its delivery has settled.
      running_count: Math.min(runs.length, summary.pending),
      failed_before_run_count: failedBeforeRun,
      cancelled_in_run_count: cancelledInRun,
      last_drop_time: blame?.lastDropTime ?? null,
      slot_holders: blame?.holders() ?? [],
      failures: this.failures
        .list()
        .filter(({ app, listener }) => app === summary.app && listener === summary.name),
    };
  }

  running(limit = Infinity): RunningSummary[] {
    const time = this.#bus.scheduler.now();
    return this.#bus
      .running()
      .slice(0, limit)
      .map((run) => summariseRun(run, time));
  }

  /** Soonest first. */
  jobs(): JobSummary[] {
    return (this.#jobs?.() ?? [])
      .map(({ app, name, schedule, nextTime }) => ({ app, name, schedule, next_time: nextTime }))
      .sort((a, b) => (a.next_time ?? 0) - (b.next_time ?? 0));
  }

  health(): Health {
    const problem = this.#recorder?.problem;
    return {
      status: this.#busClosed ? 'closed' : problem === undefined ? 'ok' : 'degraded',
      store: !this.#recorder ? 'none' : problem === undefined ? 'ok' : 'failing',
      store_error: problem ?? null,
    };
  }

  /** Brings the store up to date. It never rejects. */
  async flush(): Promise<void> {
    this.roster.refresh();
    await this.#recorder?.flush();
  }

  close(): Promise<void> {
    this.#subscription.unsubscribe();
    this.ticks.complete();
    return (this.#closing ??= this.flush());
  }

  #note(activity: Activity): void {
    const { outcome, listenerId, time } = activity;
    if (activity.attempts > 0) {
      // A clock that was set back can make either negative.
      const waitMs = Math.max(0, activity.waitMs);
      const runMs = Math.max(0, activity.runMs);
      const tally = this.roster.tally(listenerId);
      tally.wait.add(waitMs);
      tally.run.add(runMs);
      if (waitMs > tally.maxWaitMs) tally.maxWaitMs = waitMs;
      if (outcome === 'cancelled') tally.cancelledInRun++;
      this.#probe.moved();
      this.onRun(waitMs, runMs);
    } else if (outcome === 'backpressureDropped') {
      (this.roster.tally(listenerId).blame ??= new Blame()).add(this.#probe.read(time), time);
    } else if (outcome === 'failed') {
      this.roster.tally(listenerId).failedBeforeRun++;
    }
    if (isFailure(outcome)) this.failures.add(activity);
  }

  #tick(): void {
    const gauges = this.gauges();
    this.history.add(gauges, this.roster.endInterval(this.#bus.running(), gauges.time));
    // Lets go of the errors, and of whatever they hold.
    this.failures.list();
    void this.#recorder?.save();
    this.ticks.next(gauges);
  }
}
