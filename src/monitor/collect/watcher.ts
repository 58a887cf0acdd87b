import { Subject, Subscription } from 'rxjs';
import type { Activity, BusWarning } from '../../bus/index.js';
import { hasInternals, internalsOf, watch, type BusInternals } from '../../bus/internals.js';
import { isFailure } from '../../engine/outcome.js';
import { reportTo } from '../../support/report.js';
import type {
  BusGauges,
  FailedLoad,
  Health,
  JobSummary,
  ListenerReport,
  ListenerSummary,
  RunningSummary,
} from '../api-types.js';
import { Blame, HolderProbe } from './listeners/blame.js';
import type { Transit } from '../broker-types.js';
import { BrokerWatch, isBroker } from './broker-watch.js';
import { DepthGauge, depthReportOf } from './depth-gauge.js';
import { clip } from './failures/clip.js';
import { Histogram } from './listeners/durations.js';
import { FailureGroups } from './failures/failure-groups.js';
import { FailureLog } from './failures/failure-log.js';
import { healthOf, type Vitals } from './health.js';
import { History } from './history.js';
import { keyOf, listenerKeyOf } from '../listener-key.js';
import type { MonitorOptions, WatchedBus } from '../options.js';
import { RecentEvents } from './failures/recent-events.js';
import { Recorder } from './recorder.js';
import { Roster } from './listeners/roster.js';
import { gaugesOf, summariseRun } from './listeners/summaries.js';

const printWarning = ({ message }: BusWarning): void => console.warn('%s', `headgate: ${message}`);

/**
 * All that the monitor knows of a bus. Only `#note` runs on the dispatch path, and everything that it
 * adds to has a fixed size. The rest happens once an interval, or when a request asks.
 */
export class Watcher {
  readonly options: MonitorOptions;
  readonly roster: Roster;
  readonly failures = new FailureLog();
  readonly groups = new FailureGroups();
  readonly history: History;
  readonly broker: BrokerWatch | undefined;
  readonly intervalMs: number;
  /** Emits at the end of each interval, and completes at `close`. */
  readonly ticks = new Subject<BusGauges>();
  /** Of every settled delivery whose handler was called, for removed listeners too. */
  readonly waits = new Histogram();
  readonly runs = new Histogram();
  readonly #bus: WatchedBus;
  /** Absent if the monitor was given only the members that it reads. */
  readonly #internals: BusInternals | undefined;
  readonly #outbox: DepthGauge | undefined;
  readonly #events = new RecentEvents();
  readonly #probe: HolderProbe;
  readonly #recorder: Recorder | undefined;
  readonly #subscription = new Subscription();
  #busClosed = false;
  #closing: Promise<void> | undefined;

  constructor(bus: WatchedBus, options: MonitorOptions) {
    const { store, outbox, payloads, intervalMs = 1000, onWarning = printWarning } = options;
    this.#bus = bus;
    this.options = options;
    this.#probe = new HolderProbe(bus.running, (run) => this.roster.occurrenceOf(run));
    this.intervalMs = intervalMs;
    this.roster = new Roster(bus.listeners);
    this.#internals = hasInternals(bus) ? internalsOf(bus) : undefined;
    const transport = this.#internals?.transport;
    this.broker = isBroker(transport) ? new BrokerWatch(transport) : undefined;
    this.#subscription.add(this.broker?.subscription);
    this.#outbox = outbox && new DepthGauge(outbox);
    this.history = new History({ ...this.gauges(), ...this.transit() });
    this.#recorder =
      store &&
      new Recorder(store, {
        roster: this.roster,
        failures: this.failures,
        groups: this.groups,
        now: () => this.now(),
        warn: (warning) => reportTo(onWarning, warning, undefined, 'warning'),
      });

    this.#subscription.add(
      bus.activity$.subscribe({
        next: (activity) => this.#note(activity),
        complete: () => (this.#busClosed = true),
      }),
    );
    if (payloads) {
      const events = watch(bus, '*');
      this.#subscription.add(events.subscribe((event) => this.#events.add(event)));
    }
    // Real time, even on a virtual clock: people read the page, and an endless timer would jam a flush.
    const timer = setInterval(() => this.#tick(), intervalMs).unref();
    this.#subscription.add(() => clearInterval(timer));
  }

  get closed(): boolean {
    return this.#subscription.closed;
  }

  /** There is a store, and what earlier processes left in it is not known yet. */
  get storeUnread(): boolean {
    return this.#recorder?.restored === false;
  }

  now(): number {
    return this.#bus.scheduler.now();
  }

  gauges(): BusGauges {
    return gaugesOf(this.#bus.stats(), this.#bus.running(), this.now());
  }

  listeners(): ListenerSummary[] {
    this.roster.refresh();
    return this.roster.summaries();
  }

  report(id: number): ListenerReport | undefined {
    this.roster.refresh();
    const summary = this.roster.summary(id);
    if (!summary) return undefined;
    const { blame, lastWait = null, failedBeforeRun = 0, cancelledInRun = 0 } = this.roster.find(id) ?? {};
    const steps = this.roster.steps(id);
    const blamed = steps.some(({ lost }) => lost.backpressure_dropped) ? blame : undefined;
    return {
      ...summary,
      steps,
      running_count: steps.reduce((sum, { running }) => sum + running, 0),
      failed_before_run_count: failedBeforeRun,
      cancelled_in_run_count: cancelledInRun,
      last_drop_time: blamed?.lastDropTime ?? null,
      slot_holders: blamed?.holders() ?? [],
      last_wait: lastWait,
      failures: this.failures.list().filter((failure) => listenerKeyOf(failure) === keyOf(summary)),
    };
  }

  running(limit = Infinity): RunningSummary[] {
    const time = this.now();
    return this.#bus
      .running()
      .slice(0, limit)
      .map((run) => summariseRun(run, this.roster.occurrenceOf(run), time));
  }

  /** Soonest first. */
  jobs(): JobSummary[] {
    return (this.options.jobs?.() ?? [])
      .map(({ app, name, schedule, timeZone = null, nextTime }) => ({
        app,
        name,
        schedule,
        time_zone: timeZone,
        next_time: nextTime,
      }))
      .sort((a, b) => (a.next_time ?? 0) - (b.next_time ?? 0));
  }

  failedLoads(): FailedLoad[] {
    return (this.options.apps?.() ?? []).flatMap(({ name, running, error }) =>
      error ? { app: name, running, error: clip(error.message, 4000), time: error.time } : [],
    );
  }

  transit(): Transit {
    return {
      broker: this.broker?.report() ?? null,
      outbox: this.#outbox ? depthReportOf(this.#outbox.latest) : null,
    };
  }

  /** Renews the depths that `transit` gives. It never rejects. */
  async readDepths(): Promise<void> {
    await Promise.all([this.broker?.refresh(), this.#outbox?.refresh()]);
  }

  vitals(): Vitals {
    return {
      state: this.#busClosed ? 'closed' : (this.#internals?.state ?? 'open'),
      store: this.#recorder,
      broker: this.broker,
      outboxError: this.#outbox?.latest.error,
    };
  }

  health(): Health {
    return healthOf(this.vitals());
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
      this.waits.add(waitMs);
      this.runs.add(runMs);
    } else if (outcome === 'backpressureDropped' && !this.#internals?.semaphore.open) {
      // With a slot free, it was a gate in a pipe that dropped it, and the holders are not to blame.
      (this.roster.tally(listenerId).blame ??= new Blame()).add(this.#probe.read(time), time);
    } else if (outcome === 'failed') {
      this.roster.tally(listenerId).failedBeforeRun++;
    }
    if (isFailure(outcome)) {
      const occurrence = this.roster.occurrenceOf(activity);
      const failure = { activity, occurrence, event: this.#events.find(activity.eventId) };
      this.failures.add(failure);
      this.groups.add(failure);
    }
  }

  #tick(): void {
    const gauges = this.gauges();
    this.history.add({ ...gauges, ...this.transit() }, this.roster.endInterval(gauges.time));
    this.roster.noteWaits(this.#probe.list(), gauges.time);
    // Lets go of the errors, and of whatever they hold.
    this.failures.list();
    this.groups.list();
    void this.#recorder?.save();
    if (!this.#busClosed) void this.readDepths();
    this.ticks.next(gauges);
  }
}
