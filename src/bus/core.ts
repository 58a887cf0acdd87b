import { ReplaySubject, Subject, type Subscription } from 'rxjs';
import type { OutcomeCounts } from '../engine/outcome.js';
import { Runner, type Progress } from '../engine/runner.js';
import { FairSemaphore } from '../engine/slots/semaphore.js';
import { Clock } from '../support/clock.js';
import { ErrorLog } from '../support/error-log.js';
import { reportTo } from '../support/report.js';
import { BusWarning } from './errors.js';
import { Budget } from './flow/holding/budget.js';
import { compose, type Interceptor } from './interceptor.js';
import { Backlog } from './lifecycle/backlog.js';
import { StallWatch } from './lifecycle/stall-watch.js';
import { Ambient } from './listening/ambient.js';
import { firstDelivery } from './listening/delivery.js';
import type { Settings } from './options.js';
import { FanOut, type Target } from './routing/fan-out.js';
import { Router } from './routing/router.js';
import type { Activity } from './stats.js';
import type { TransportLink } from './transport-link.js';

const STALL_ADVICE =
  "Await a publish only through ctx.publish, in a socket's callback too, and not on another bus that publishes back. " +
  'Give reservedSlots to a listener whose reply a handler waits for. Read every stream.';

/** A listener, or an observer of the user's. */
export interface Member {
  readonly subscription: Subscription;
}

/** The state that the parts of one bus share. */
export class Core implements Progress {
  readonly router = new Router<Target>();
  /** Of every listener that there has been. */
  readonly outcomes: OutcomeCounts = {};
  readonly activity = new Subject<Activity>();
  /** Emits when some work has ended, at a moment when the counts are whole. */
  readonly workEnded$ = new Subject<void>();
  /** Emits when shutdown begins. */
  readonly closing$ = new ReplaySubject<void>(1);
  /** Emits when the drain is over. */
  readonly closed$ = new ReplaySubject<void>(1);
  /** A broker's messages are taken only while there is one. */
  readonly members = new Set<Member>();
  readonly joined$ = new Subject<Member>();
  /** The transport's link, and whatever else feeds the bus from a broker. */
  readonly links = new Set<Pick<TransportLink, 'stop' | 'close'>>();
  state: 'open' | 'closing' | 'closed' = 'open';
  readonly ambient: Ambient;
  readonly interceptor: Interceptor | undefined;
  readonly backlog: Backlog;
  readonly semaphore: FairSemaphore;
  /** The running handlers. */
  readonly runner: Runner;
  /** The running `project`s of flows. They hold none of the bus's slots. */
  readonly projects: Runner;
  readonly fanOut: FanOut;
  readonly stallWatch: StallWatch;
  readonly budget: Budget;
  readonly errorLog: ErrorLog;
  /** The deliveries that a shutdown cancelled because their listeners were paused. */
  abandoned = 0;
  /** The flow in which something is happening now. It has a ticket while an event's value is passing through it. */
  activeFlow: { readonly ticket: unknown } | undefined = undefined;
  #idle: Promise<void> | undefined;
  #resolveIdle: (() => void) | undefined;

  constructor(readonly settings: Settings) {
    const clock = new Clock(settings.scheduler);
    this.ambient = new Ambient(settings.ambientContext !== false);
    this.interceptor = settings.interceptor && compose([settings.interceptor].flat());
    this.backlog = new Backlog(settings.maxBacklog, this.ambient.isOn ? undefined : settings.scheduler);
    this.budget = new Budget(this.backlog);
    this.errorLog = new ErrorLog(clock);
    this.semaphore = new FairSemaphore(settings.maxConcurrentDispatches);
    this.runner = new Runner(clock, this);
    this.projects = new Runner(clock, { ended: () => this.#runEnded() }, this.runner.pacer);
    this.fanOut = new FanOut(this);
    this.stallWatch = new StallWatch(settings.stallWarningMs, clock, (blocked, ms) => {
      const holders = new Set(
        this.runner.attempts.toArray().map(({ job }) => firstDelivery(job!.ticket!).recipient.identity.name),
      );
      const message =
        `${blocked} deliveries wait, and no handler has started or ended for ${ms} ms. ` +
        `Slots are held by: ${[...holders].join(', ') || 'nobody'}. ${STALL_ADVICE}`;
      this.warn(new BusWarning('stall', message));
    });
  }

  get isTimed(): boolean {
    return !this.runner.clock.isSystem || this.activity.observed;
  }

  /** What only a later event can move is no work. */
  get isIdle(): boolean {
    return (
      this.backlog.size === this.backlog.held.asleep &&
      this.runner.attempts.size + this.projects.attempts.size === 0 &&
      !this.fanOut.busy
    );
  }

  whenIdle(): Promise<void> {
    return this.isIdle
      ? Promise.resolve()
      : (this.#idle ??= new Promise((resolve) => (this.#resolveIdle = resolve)));
  }

  join(member: Member): void {
    this.members.add(member);
    member.subscription.add(() => this.members.delete(member));
    this.joined$.next(member);
  }

  warn(warning: BusWarning): void {
    const { onWarning = ({ message }): void => console.warn('%s', `headgate: ${message}`) } = this.settings;
    reportTo(onWarning, warning, undefined, 'warning');
  }

  started(): void {
    this.stallWatch.moved();
  }

  ended(): void {
    this.stallWatch.moved();
    this.#runEnded();
  }

  workEnded(): void {
    this.backlog.wake();
    if (this.isIdle) {
      this.fanOut.isChained = false;
      this.runner.pacer.rest();
      this.stallWatch.rest();
      this.#resolveIdle?.();
      this.#idle = this.#resolveIdle = undefined;
    }
    if (this.workEnded$.observed) this.workEnded$.next();
  }

  #runEnded(): void {
    this.fanOut.isChained ||= !this.fanOut.busy;
    this.workEnded();
  }
}
