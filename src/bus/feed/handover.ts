import type { Job, Ticket } from '../../engine/job.js';
import { CANCELLED, isCutOff, isFailure, REPLACED, WORKED, type Ending } from '../../engine/outcome.js';
import { List } from '../../support/list.js';
import { deliveriesOf, Delivery, jobsOf, type Bundle } from '../listening/delivery.js';
import type { Listener } from '../listening/listener.js';
import type { Publication } from '../publishing/publication.js';
import type { Target } from '../routing/fan-out.js';
import { Leading } from './leading.js';
import { Passage } from './passage.js';
import type { FedListener, FeedWatcher, Handover, HandoverOptions } from './types.js';

/** What the handovers of one feed share. */
export interface Feeder<Tag> {
  readonly watcher: FeedWatcher<Tag>;
  readonly offer: NonNullable<Ticket['offer']>;
  leads(step: object, key: unknown, ticket: Ticket): void;
  givesWay(job: Job): boolean;
  canSplit(job: Job, listener: Listener): boolean;
  split(job: Job, listener: Listener): void;
}

/** A job that a handler, a `project` or a stock operator's work has begun on, and is not waiting for a retry. */
const isUnderWay = ({ running, attempts, at }: Job): boolean =>
  running && (attempts > 0 || at?.name === 'handler');

export class ListenerHandover<Tag> implements Handover<Tag>, Target {
  private delivery: FedDelivery<Tag> | undefined = undefined;
  private isWithdrawn = false;
  readonly passage: Passage | undefined;
  /** For each of its values that may not run yet, the function that asks again. */
  heldBack: List<() => void> | undefined = undefined;

  constructor(
    readonly listener: FedListener,
    readonly target: Listener,
    readonly tag: Tag,
    readonly feeder: Feeder<Tag>,
    readonly options: HandoverOptions | undefined,
  ) {
    this.passage = target.pipe && new Passage(options?.earlier);
  }

  get isKept(): boolean {
    const { delivery } = this;
    return !!delivery && !delivery.isEnded && !delivery.failures?.size && delivery.isAllKept;
  }

  get isRunning(): boolean {
    const { delivery } = this;
    if (!delivery || delivery.isEnded || this.isKept) return false;
    // Nothing holds back a handler that has asked for its slot, or that has it and is put off for one turn.
    return jobsOf(delivery).some(
      ({ running, at, work }) => running || at?.name === 'handler' || !!work?.askAgain,
    );
  }

  get hasBegun(): boolean {
    const { delivery } = this;
    return (
      !!delivery && (delivery.hasBegun || jobsOf(delivery).some((job) => job.attempts > 0 || job.running))
    );
  }

  receive(publication: Publication): void {
    const { target } = this;
    const delivery = (this.delivery = new FedDelivery(publication, this));
    if (this.isWithdrawn || target.routed.closed) {
      // It was withdrawn before its turn, or a handler that this event reached first has removed the listener.
      delivery.ending = CANCELLED;
      return delivery.arrived();
    }
    target.receive(publication, delivery);
  }

  withdraw(what: 'waiting' | 'all'): void {
    const { delivery } = this;
    this.isWithdrawn = true;
    if (!delivery || delivery.isEnded) return;
    for (const job of jobsOf(delivery).reverse())
      if (what === 'all' || !isUnderWay(job)) job.settle('cancelled');
  }

  suspend(): void {
    for (const { work } of this.delivery ? jobsOf(this.delivery) : []) work?.askAgain?.();
  }

  resume(): void {
    for (let left = this.heldBack?.size ?? 0; left > 0; left--) this.heldBack!.shift()?.();
  }
}

/** The delivery of a handover. Whoever brought its event has a say when one of its values fails. */
export class FedDelivery<Tag> extends Delivery {
  readonly admitted: boolean;
  readonly alone: boolean;
  readonly offer: Feeder<Tag>['offer'];
  hasBegun = false;
  isEnded = false;
  private hasFailed = false;
  private failedInCompany = false;
  /** Its values whose failures are kept, by key. */
  failures: Map<unknown, Set<Job>> | undefined = undefined;
  /** Its last failure has been counted, and the next try has not. */
  isResting = false;
  /** Set when a failure of it was kept and then given up. */
  gaveUp: Ending | undefined = undefined;
  leading: Leading | undefined = undefined;

  constructor(
    publication: Publication,
    readonly handover: ListenerHandover<Tag>,
  ) {
    super(publication, handover.target.accounts);
    this.admitted = !!handover.options?.admitted;
    this.alone = !!handover.options?.alone;
    this.offer = handover.feeder.offer;
  }

  met(operator: object, hasPassed: boolean): void {
    this.handover.passage!.add(operator, hasPassed);
  }

  leads(step: object, key: unknown, as: Ticket = this): void {
    this.handover.feeder.leads(step, key, as);
  }

  /** @param forget Called when it has ended, which may be at once. */
  lead(key: unknown, forget: () => void): void {
    if (this.isEnded) forget();
    else (this.leading ??= new Leading()).add(key, forget);
  }

  addFailure(job: Job): void {
    const failures = (this.failures ??= new Map<unknown, Set<Job>>());
    failures.set(job.key, (failures.get(job.key) ?? new Set<Job>()).add(job));
  }

  removeFailure(job: Job): void {
    const jobs = this.failures?.get(job.key);
    if (jobs?.delete(job) && jobs.size === 0) this.failures!.delete(job.key);
  }

  holdsBack(job: Job, goOn: (job: Job) => void): boolean {
    const { handover } = this;
    const { feeder, target } = handover;
    if (feeder.watcher.mayRun(handover, job.owner!)) return false;
    job.work = (handover.heldBack ??= new List()).push(() => {
      job.stopWork();
      // A newer event may have run while this retry was held back.
      if (this.hasFailed && feeder.givesWay(job)) job.settle('cancelled', REPLACED);
      else if (this.alone && feeder.canSplit(job, target)) feeder.split(job, target);
      else goOn(job);
    });
    return true;
  }

  protected override moved(): void {
    this.handover.feeder.watcher.moved(this.handover);
  }

  override release(ending: Ending, holder?: Job | Bundle): void {
    this.hasBegun ||= !!ending.attempts || ending === WORKED || !!(holder as Job | undefined)?.running;
    if (isFailure(ending.outcome) && holder && 'parts' in holder)
      this.failedInCompany ||= holder.parts.length > 1;
    super.release(ending, holder);
  }

  /** Counts a failure that is kept, as the outcome of this try. */
  rest(failure: Ending): void {
    this.wakeUp();
    this.isResting = this.hasBegun = this.hasFailed = true;
    this.recipient.count(this, failure);
  }

  /** The next try is a new delivery in the counts. */
  wakeUp(): void {
    if (this.isResting) this.recipient.received();
    this.isResting = false;
  }

  protected override get keepsHolders(): boolean {
    return true;
  }

  protected override end(): void {
    const { handover } = this;
    // A failure of another of its values, which was not kept, has yet to be told.
    if (isFailure(this.ending.outcome)) this.wakeUp();
    const ending = isFailure(this.ending.outcome) ? this.ending : (this.gaveUp ?? this.ending);
    this.isEnded = true;
    for (const forget of this.leading?.forgets ?? []) forget();
    const verdict = isFailure(ending.outcome) ? 'failed' : isCutOff(ending) ? 'cutOff' : 'done';
    const outcome = ending.outcome ?? (this.counted ? 'suppressed' : undefined);
    // Before the bus can be seen to be idle, so that a shutdown waits for the acknowledgement.
    handover.feeder.watcher.ended(handover, {
      verdict,
      outcome,
      error: verdict === 'failed' ? ending.error : undefined,
      failedInCompany: this.failedInCompany,
    });
    super.end(this.isResting);
  }
}

export const fedDeliveriesOf = <Tag>(ticket: Ticket): FedDelivery<Tag>[] =>
  deliveriesOf(ticket).filter((delivery) => delivery instanceof FedDelivery);
