import { Subscription, type Observer, type TeardownLogic } from 'rxjs';
import type { Ticket } from '../../../engine/job.js';
import { growingDelay } from '../../../engine/retry.js';
import type { Junction, Seat, Section } from '../junctions/junction.js';
import type { Cause, Run } from '../run.js';
import type { Stage } from '../stage.js';
import { destinationOf, type AnySubscriber } from '../junctions/subscribers.js';
import { joinPath, junctionOf, linger } from '../junctions/tree.js';
import { Watched } from '../junctions/watched.js';

/** The pause before a part that keeps failing is subscribed anew. One that has lasted for the longest has recovered. */
const PAUSE_MS = { minMs: 100, maxMs: 10_000 };

/** An Observable on the events' path, of which a part is one subscription. */
export interface Plan {
  readonly run: Run;
  readonly stage: Stage;
  /** Open while the source, the group or the window that it is derived from may have values. */
  readonly life: Subscription;
  /** It is that source, group or window itself. */
  readonly isRoot: boolean;
  /** Its parts that have lost their subscriber, and are kept for the next. */
  readonly idle: Part[];
  /** How many of its parts have a subscriber. */
  attached: number;
  /** The part that is being subscribed, in the whole flow. */
  readonly opening: { part: Part | undefined };
  start(subscriber: AnySubscriber, part: Part): TeardownLogic;
  /** Counts a value that has left it. */
  passed(): void;
  branch(observable: object, part: Part): object | undefined;
}

/** A part's own subscriber. Whom it feeds can change. */
class Outlet extends Subscription implements Observer<unknown> {
  constructor(private readonly part: Part) {
    super();
  }

  /** Its junction passes values on by itself. */
  next(): void {}

  error(error: unknown): void {
    const { to } = this.part;
    this.part.hasEnded = true;
    to?.error(error);
    this.unsubscribe();
  }

  complete(): void {
    const { part } = this;
    part.hasEnded = part.isComplete = true;
    part.beforeCompletion?.();
    part.to?.complete();
    this.unsubscribe();
  }
}

/**
 * One subscription to one operator of a pipe. It stands between that operator and the next, so either can be
 * subscribed anew while all the others keep their state.
 */
export class Part implements Section {
  readonly stage: Stage;
  readonly seat: Seat = {};
  output!: Junction;
  to: AnySubscriber | undefined = undefined;
  isOpening = false;
  isBroken = false;
  running = 0;
  hasEnded = false;
  isComplete = false;
  beforeCompletion: (() => void) | undefined = undefined;
  /** For a source or a group whose subscriber an error has ended for good. */
  private fault: Cause | undefined = undefined;
  private state: 'sound' | 'whenIdle' | 'due' | 'renewing' = 'sound';
  /** The parts that it subscribed to as it opened. */
  private inputs: Part[] = [];
  private ownLife: Subscription | undefined = undefined;
  /** Its reader is being renewed, and will subscribe to it again. */
  private isWanted = false;
  private failures = 0;
  private openedAt = 0;

  constructor(readonly plan: Plan) {
    this.stage = plan.stage;
  }

  get isBlocked(): boolean {
    return this.state === 'due' || (this.state === 'whenIdle' && this.running === 0);
  }

  get isObsolete(): boolean {
    return this.plan.life.closed;
  }

  get hasSubscriber(): boolean {
    return !!this.to;
  }

  /** Ends when it does, and not at a renewal. */
  get life(): Subscription {
    return (this.ownLife ??= new Subscription());
  }

  get awaitsSubscriber(): boolean {
    return !this.to && !this.fault;
  }

  /** Gives it a subscriber, and subscribes to its operator unless it is subscribed. */
  attach(to: AnySubscriber): void {
    const { plan } = this;
    const reader = plan.opening.part;
    const junction = this.climb(to, reader ?? this);
    this.to = to;
    this.fault = undefined;
    plan.attached++;
    reader?.inputs.push(this);
    joinPath(junction);
    to.add(() => this.detach(to));
    if (this.isComplete) return to.complete();
    if (this.output && !this.output.subscriber.closed) this.output.parent = junction;
    else if (!to.closed) this.open(junction);
    this.seat.queue?.wake();
  }

  /** Keeps it subscribed with no subscriber, so that its values fail. */
  kill(cause: Cause): void {
    this.fault = cause;
    this.plan.idle.push(this);
    this.open(undefined);
    this.plan.life.add(this.output.subscriber);
  }

  passed(): void {
    this.plan.passed();
  }

  arriveUnheard(value: unknown, ticket: Ticket | undefined): void {
    const { fault, plan, output } = this;
    if (!fault) output.queue.push(value, ticket);
    else if (ticket && plan.attached === 0 && plan.idle[0] === this)
      plan.run.fail(plan.run.hold(value, ticket, this.stage.tally('kept')), fault);
  }

  branch(observable: object): object | undefined {
    return this.plan.branch(observable, this);
  }

  renewWhenIdle(): void {
    if (this.state === 'sound') this.state = 'whenIdle';
    this.isBroken = true;
    this.workEnded();
  }

  workEnded(): void {
    if (this.state !== 'whenIdle' || this.running > 0) return;
    this.plan.run.later(
      () => this.state === 'whenIdle' && this.running === 0 && this.renew({ outcome: undefined }),
    );
  }

  renewAfter(cause: Cause, pause: 'none' | 'blocking' | 'open'): void {
    const { run } = this.plan;
    const { subscriber } = this.output;
    if (this.state === 'due') return;
    if (run.clock.now() - this.openedAt >= PAUSE_MS.maxMs) this.failures = 0;
    const ms =
      pause !== 'none' && this.failures++ > 0 && growingDelay(PAUSE_MS, this.failures - 2, run.clock);
    const renew = (): unknown => subscriber === this.output.subscriber && this.renew(cause);
    this.isBroken = true;
    if (!ms || pause === 'blocking') this.state = 'due';
    if (ms) this.output.original.add.call(subscriber, run.clock.scheduler.schedule(renew, ms));
    else run.later(renew);
  }

  private renew(cause: Cause): void {
    const { run } = this.plan;
    const { subscriber, parent } = this.output;
    if (subscriber.closed) return;
    const { inputs } = this;
    run.step(
      undefined,
      () => {
        this.state = 'renewing';
        for (const input of inputs) input.isWanted = true;
        subscriber.unsubscribe();
        for (const input of inputs) {
          input.isWanted = false;
          // One that has completed must not start again.
          if (input.isComplete && !input.plan.idle.includes(input)) input.plan.idle.push(input);
        }
        this.open(parent);
        for (const input of inputs) if (input.isComplete) input.forget();
      },
      cause,
    );
  }

  private open(parent: Junction | undefined): void {
    const { plan } = this;
    const { run, opening } = plan;
    const outer = opening.part;
    const outlet = new Outlet(this);
    this.state = 'sound';
    this.isBroken = this.hasEnded = false;
    this.inputs = [];
    this.running = 0;
    this.openedAt = run.clock.now();
    this.isOpening = true;
    const output = (this.output = new Watched(run, outlet, parent, this, true));
    output.original.add.call(outlet, () => {
      if (this.state === 'renewing') return;
      this.ownLife?.unsubscribe();
      this.ownLife = undefined;
      if (this.fault) this.forget();
    });
    run.step(undefined, () => {
      opening.part = this;
      try {
        outlet.add(plan.start(outlet, this));
      } catch (error) {
        (outlet as AnySubscriber).error(error);
      }
      opening.part = outer;
      this.isOpening = false;
    });
  }

  private detach(from: AnySubscriber): void {
    const { plan, output } = this;
    const { run, isRoot, life } = plan;
    if (this.to !== from) return;
    this.to = undefined;
    plan.attached--;
    if (!output) return;
    const isAfterError = !!run.cause && !run.closed;
    const staysOpen = isAfterError && !this.hasEnded && (this.isWanted || isRoot);
    if (isRoot && life === run.life && isAfterError && !this.isWanted)
      run.judge((cause) => cause?.outcome === 'failed' && (cause.resent ??= new Set()));
    if (!staysOpen) output.subscriber.unsubscribe();
    else if (isRoot) life.add(output.subscriber);
    if (!isAfterError || this.isComplete)
      return this.seat.queue?.isBusy ? run.judge((cause) => output.queue.discard(cause)) : undefined;
    plan.idle.push(this);
    linger(
      output,
      () => !this.to && plan.idle.includes(this),
      (cause) => {
        this.seat.queue?.discard(cause);
        if (isRoot && cause?.outcome === 'failed' && !output.subscriber.closed)
          return void (this.fault = cause);
        this.forget();
        run.step(undefined, () => output.subscriber.unsubscribe(), cause);
      },
    );
  }

  private forget(): void {
    const { idle } = this.plan;
    if (idle.includes(this)) idle.splice(idle.indexOf(this), 1);
  }

  /** Makes sure that a subscriber is watched, and all that it feeds. */
  private climb(subscriber: AnySubscriber, reader: Part): Junction {
    const known = junctionOf(subscriber);
    if (known) return known;
    const destination = destinationOf(subscriber);
    const parent = destination
      ? this.climb(destination, reader)
      : reader === this
        ? undefined
        : reader.output;
    const junction = new Watched(this.plan.run, subscriber, parent, parent?.section ?? reader);
    junction.isLoose = !destination;
    return junction;
  }
}
