import { Subscription, type Unsubscribable } from 'rxjs';
import type { Attempt } from '../../engine/attempt.js';
import { Job, type Ticket } from '../../engine/job.js';
import { CANCELLED, NOTHING, WORKED, type Ending, type Outcome } from '../../engine/outcome.js';
import { Scope } from '../../engine/scope.js';
import type { Tally } from '../../engine/tally.js';
import { Alarm } from '../../support/alarm.js';
import type { Clock } from '../../support/clock.js';
import { List } from '../../support/list.js';
import type { Core } from '../core.js';
import type { AsyncScope } from '../listening/ambient.js';
import { deliveriesOf, Delivery } from '../listening/delivery.js';
import type { Caught } from '../listening/holds.js';
import type { Stage } from './stage.js';

/** What a pipe needs of its listener. */
export interface PipeOwner extends Scope {
  readonly core: Core;
  isAbsent: boolean;
  push(value: unknown, ticket: Ticket): void;
  complete(): void;
  /** Makes the delivery of a value that belongs to no event. */
  invent(value: unknown): Delivery;
  /** The async context in which the work on a value belongs. */
  scopeOf(ticket: Ticket | undefined): AsyncScope | undefined;
  run(attempt: Attempt): void;
  report(of: { ticket: Ticket | undefined }, error: unknown): void;
  warnOnce(code: string, what: string): void;
}

/** Why subscriptions are being torn down, where that is not an operator's own choice. */
export interface Cause extends Ending {
  /** That of the value whose error it is. */
  readonly ticket?: Ticket | undefined;
  /** Set if the teardown went up to the flow's source: the events that have been given to the top again. */
  resent?: Set<Delivery>;
}

type Verdict = (cause: Cause | undefined) => void;

const ENDLESS =
  'has work in its pipe that has outlasted its timeout, and still holds its event. ' +
  'If that work is endless on purpose, mark it with untracked() from headgate/operators';

/**
 * What is happening in one flow right now: the one place that knows "now".
 *
 * Every notification in the pipe runs within a step. Nothing is settled and no event fans out until the outermost
 * step ends, so no ticket is released under a value that is still travelling, and no event overtakes another.
 */
export class Run extends Scope {
  readonly clock: Clock;
  readonly core: Core;
  /** Open for as long as the pipe is subscribed. */
  readonly life = new Subscription();
  /** That of the value which is travelling. */
  ticket: Ticket | undefined = undefined;
  /** Set while a value is in the hands of an operator that may pass it on through a Subject. */
  relay: { emitted: boolean } | undefined = undefined;
  cause: Cause | undefined = undefined;
  /** Set while a new group is on its way to its subscriber. It makes that group's events fail. */
  killBranch: ((cause: Cause) => boolean) | undefined = undefined;
  /** Counts up, to tell what came before what. */
  order = 0;
  /** The work of stock operators that has gone on after its start: when each began, oldest first. */
  readonly works = new List<number>();
  /** For each such work that may really be a window's timer: the function that fires it. */
  readonly unhurried = new Set<() => void>();
  /** A flush for each stock operator that keeps something. */
  readonly flushers = new Map<object, (onlyTimers: boolean) => void>();
  readonly batchEnds = new Set<() => void>();
  /** Those of our operators in it. */
  readonly scopes = new Set<Pick<Scope, 'jobs'>>();
  /** Asks for what is kept to be flushed, if the bus is shutting down. */
  onKept: () => void = () => {};
  /** Gives an event to the top of the pipe again. */
  restart: (delivery: Delivery) => void = () => {};
  private depth = 0;
  private holdsFanOut = false;
  private outerFlow: Core['activeFlow'] = undefined;
  private readonly tasks = new List<() => void>();
  /** Teardowns whose cause is not known yet. */
  private unexplained: Verdict[] | undefined = undefined;
  private explanation: Cause | undefined = undefined;
  private readonly alarm: Alarm;

  constructor(readonly listener: PipeOwner) {
    super();
    this.core = listener.core;
    this.clock = listener.clock;
    this.timeoutMs = listener.timeoutMs;
    this.alarm = new Alarm(this.clock, (now) => {
      const due = (this.works.first?.value ?? Infinity) + this.timeoutMs;
      if (due <= now) this.warnOfEndlessWork();
      else this.alarm.ringBy(due);
    });
  }

  override get retries(): Tally {
    return this.listener.retries;
  }

  get isInStep(): boolean {
    return this.depth > 0;
  }

  enter(): void {
    if (this.depth++ > 0) return;
    const { core } = this;
    this.holdsFanOut = core.fanOut.pause();
    this.outerFlow = core.activeFlow;
    core.activeFlow = this;
  }

  leave(): void {
    if (this.depth === 1 && (this.tasks.size > 0 || this.unexplained)) this.finishStep();
    if (--this.depth > 0) return;
    this.core.activeFlow = this.outerFlow;
    this.outerFlow = undefined;
    if (this.holdsFanOut) this.core.fanOut.resume();
  }

  /** Runs `work` as a step with no value at hand but that of `ticket`. */
  step(ticket: Ticket | undefined, work: () => void, cause?: Cause): void {
    const outer = [this.ticket, this.relay, this.cause] as const;
    this.enter();
    this.ticket = ticket;
    this.relay = undefined;
    this.cause = cause;
    try {
      work();
    } finally {
      [this.ticket, this.relay, this.cause] = outer;
      this.leave();
    }
  }

  /** `step`, in the async context of a value that was held. */
  resume(ticket: Ticket | undefined, work: () => void): void {
    this.core.ambient.enter(this.listener.scopeOf(ticket), undefined, () => this.step(ticket, work));
  }

  /** Runs a task when the outermost step ends. */
  later(task: () => void): void {
    this.enter();
    this.tasks.push(task);
    this.leave();
  }

  /** Tells `verdict` why the teardown that is under way has happened, once that is known. */
  judge(verdict: Verdict): void {
    const { cause } = this;
    if (cause === UNEXPLAINED) (this.unexplained ??= []).push(verdict);
    else this.later(() => verdict(cause));
  }

  /** `timeout` unsubscribes first, and raises its error after. If none comes, the teardown was its choice. */
  tearDownUnexplained(work: () => void): void {
    let verdicts: Verdict[] | undefined;
    this.step(
      undefined,
      () => {
        work();
        verdicts = this.unexplained;
        this.unexplained = undefined;
      },
      UNEXPLAINED,
    );
    this.unexplained = verdicts;
    void Promise.resolve().then(() => this.unexplained && this.later(() => {}));
  }

  /** Gives the cause of such a teardown. */
  explain(cause: Cause): void {
    if (this.unexplained) this.explanation ??= cause;
  }

  /** Makes a job that holds a value's ticket. */
  hold(value: unknown, ticket: Ticket | undefined, at: Tally): Job {
    const job = new Job(value, ticket).join(this);
    job.enter(at);
    return job;
  }

  /** For this scope's jobs, `handled` is work that ended or a value that went on, and `suppressed` a silent drop. */
  settled(job: Job, outcome: Outcome): void {
    const isPlain = outcome === 'handled' || outcome === 'suppressed';
    job.ticket?.release(isPlain ? (outcome === 'handled' && job.running ? WORKED : NOTHING) : job, job);
  }

  report(of: { ticket: Ticket | undefined }, error: unknown): void {
    this.listener.report(of, error);
  }

  /** Makes the delivery of a value that belongs to no event, and gives it to `use`. */
  own(value: unknown, use: (ticket: Ticket) => void): void {
    const delivery = this.listener.invent(value);
    use(delivery);
    delivery.arrived();
  }

  /** Like an outsider's publish, such a value is refused at a full backlog and during a shutdown. */
  refuses(ticket: Ticket | undefined): boolean {
    if (!(ticket instanceof Delivery) || ticket.counted || !ticket.publication.invented) return false;
    const { backlog, state } = this.core;
    if (state === 'open' && !backlog.full) return false;
    const error = state === 'open' && backlog.refusal(ticket.value.topic);
    ticket.retain();
    ticket.release(error ? { outcome: 'failed', error } : CANCELLED);
    return true;
  }

  /**
   * Fails the events behind a job's value. If it has none, the failure is a delivery of its own.
   * @param again Gives the value to the operator again, and says whether that is still there.
   */
  fail(job: Job, { error, restarted }: Ending, again?: (value: unknown, ticket: Ticket) => boolean): void {
    const { value, ticket } = job;
    job.work = undefined;
    this.later(() => {
      if (job.outcome) return;
      if (!ticket) {
        job.settle('failed');
        return this.failAlone({ outcome: 'failed', error, restarted });
      }
      job.running = false;
      job.holdAs(undefined);
      Object.assign(job, { restarted }).fail({ outcome: 'failed', error, restarted }, () =>
        this.resume(ticket, () => {
          if (!again?.(value, ticket)) deliveriesOf(ticket).forEach(this.restart);
          this.later(() => job.settle('handled'));
        }),
      );
    });
  }

  /** A failure with no event at hand is a delivery of its own. */
  failAlone(failure: Ending): void {
    this.own(undefined, (own) => (own.retain(), own.release(failure)));
  }

  /** An operator has caught the error of this ticket's value. Its events fail unless something else comes of them. */
  caught(ticket: Ticket, error: unknown, stage: Stage): void {
    const failure = { outcome: 'failed', error } as const;
    const confirm = (delivery: Delivery): void =>
      this.fail(this.hold(undefined, delivery, stage.tally('kept')), failure);
    const ending: Caught<Delivery> = { ...failure, confirm };
    ticket.retain();
    this.later(() => ticket.release(ending));
  }

  /** Lists work that goes on, until the result is unsubscribed. */
  watchWork(hurry: (() => void) | undefined): Unsubscribable {
    const since = this.clock.now();
    const link = this.works.push(since);
    if (hurry) this.unhurried.add(hurry);
    if (this.works.size === 1) this.alarm.ringBy(since + this.timeoutMs);
    this.onKept();
    return {
      unsubscribe: (): void => {
        link.unsubscribe();
        if (hurry) this.unhurried.delete(hurry);
        if (this.works.size === 0) this.alarm.rest();
      },
    };
  }

  warnOfEndlessWork(): void {
    this.listener.warnOnce('untracked', ENDLESS);
  }

  private finishStep(): void {
    const { unexplained, explanation } = this;
    this.unexplained = this.explanation = undefined;
    for (const verdict of unexplained ?? []) this.tasks.push(() => verdict(explanation));
    for (let task; (task = this.tasks.shift());) task();
  }
}

/** Stands for a cause until it is known. Whatever is torn down meanwhile is kept as if it were an error. */
const UNEXPLAINED: Cause = { outcome: 'failed' };
