import { Job, type Hold, type Ticket } from '../../engine/job.js';
import { NOTHING, type Ending } from '../../engine/outcome.js';
import type { Wait } from '../../engine/slots/lending.js';
import { onAbort } from '../../support/on-abort.js';
import type { BusEvent } from '../events.js';
import type { Backlog } from '../lifecycle/backlog.js';
import type { Publication } from '../publishing/publication.js';
import type { ListenerIdentity } from '../stats.js';
import { Holds, weightier, type Caught } from './holds.js';

/** The listener's side of a delivery. */
export interface Recipient {
  readonly identity: ListenerIdentity;
  readonly backlog: Backlog;
  received(): void;
  /** Counts an outcome, and tells `activity$` and `onError` of it. */
  count(delivery: Delivery, ending: Ending): void;
  /** A delivery has left the backlog. */
  ended(): void;
  held(before: Hold | undefined, now: Hold | undefined): void;
}

/** A ticket that stands for several others. */
export interface Bundle extends Ticket {
  readonly parts: readonly Ticket[];
  /** The jobs and the larger bundles that hold it. */
  readonly holders: Set<Job | Bundle>;
}

/**
 * One event on its way to one listener. It is the ticket of every value that comes of the event there, and for a
 * listener with no pipe it is the job as well. It counts from the first `retain`, so an event that comes to
 * nothing as it arrives is no delivery.
 */
export class Delivery extends Job<BusEvent> implements Ticket {
  wait: Wait | undefined;
  /** The ending that stands so far. */
  ending: Caught<Delivery> = NOTHING;
  arriving = true;
  counted = false;
  /** How far its publication still follows it. */
  private followed: 'awaited' | 'deferred' | 'no' = 'awaited';
  /** One for its arrival, and one for each `retain`. */
  private open = 1;
  private holds: Holds | undefined = undefined;
  /** Those other than itself. They are kept only where they may have to be found. */
  holders: Set<Job | Bundle> | undefined = undefined;
  private stopWatchingSignal: (() => void) | undefined = undefined;

  constructor(
    readonly publication: Publication,
    readonly recipient: Recipient,
  ) {
    super(publication.event, undefined);
    this.ticket = this;
    this.wait = publication.wait;
  }

  retain(holder?: Job | Bundle): void {
    this.open++;
    if (holder && holder !== this && this.keepsHolders) (this.holders ??= new Set()).add(holder);
    if (this.holds) this.review();
    if (this.counted) return;
    this.counted = true;
    const { publication } = this;
    const { signal } = publication;
    if (signal) this.stopWatchingSignal = onAbort(signal, this.cancel.bind(this));
    publication.addDelivery();
    this.recipient.backlog.add(1);
    this.recipient.received();
  }

  release(ending: Ending, holder?: Job | Bundle): void {
    this.ending = weightier(this.ending, ending);
    if (holder) this.holders?.delete(holder);
    if (this.wait && (holder as Job | undefined)?.running) this.wait.hold.stoppedWaiting();
    const { confirm } = this.ending;
    if (confirm && this.open === 1) {
      this.ending = NOTHING;
      confirm(this);
    }
    this.open--;
    if (this.holds) this.review();
    if (this.open === 0) this.end();
  }

  /** The event has passed through all that takes it at once. */
  arrived(): void {
    this.arriving = false;
    this.release(NOTHING);
  }

  hold(kind: Hold, change: 1 | -1): void {
    (this.holds ??= new Holds())[kind] += change;
    this.review();
  }

  defer(forGood?: boolean): void {
    if (forGood) this.publication.neverBrake();
    if (this.followed !== 'awaited') return;
    this.followed = 'deferred';
    const { wait } = this;
    this.wait = undefined;
    if (wait) {
      for (const job of jobsOf(this)) {
        job.groupWait?.unsubscribe();
        if (job.running) wait.hold.stoppedWaiting();
      }
    }
    this.publication.defer();
  }

  deferHandler(): void {
    if (this.publication.wait) this.defer();
  }

  /** All that is left of it is in windows and buffers. */
  get isAllKept(): boolean {
    return !this.arriving && !!this.holds?.isAllKept(this.open);
  }

  /** `isAllKept` may have changed. */
  protected moved(): void {}

  protected get keepsHolders(): boolean {
    return !!(this.wait ?? this.publication.signal);
  }

  /** Nothing holds it any longer. */
  protected end(isCounted = false): void {
    if (!this.counted) return;
    const { publication, recipient, ending, followed } = this;
    this.followed = 'no';
    this.wait = undefined;
    // It leads to its batch's other events, and where buffers overlap, to all that came before.
    this.ending = NOTHING;
    this.stopWatchingSignal?.();
    recipient.backlog.add(-1);
    if (followed === 'deferred') publication.releaseDeferred();
    else if (followed === 'awaited') publication.settle(recipient.identity.name, ending);
    if (!isCounted) recipient.count(this, ending);
    recipient.ended();
  }

  /** Cancels its jobs, wherever they are. A batch that has been emitted goes on, for its other events' sake. */
  private cancel(): void {
    for (const job of jobsOf(this).reverse()) if (job.ticket === this) job.settle('cancelled');
  }

  /** Nobody waits for a value that is held, except that an outsider is slowed by our windows as the backlog fills. */
  private review(): void {
    // While the event is arriving, another of its values may yet fill the batch.
    if (this.arriving) return;
    const holds = this.holds!;
    const before = holds.kind;
    if (this.open > 0 && holds.wasAllKept !== (holds.wasAllKept = holds.isAllKept(this.open))) this.moved();
    const kind = (holds.kind = holds.summary(this.open));
    if (kind === before) return;
    const { publication, recipient } = this;
    recipient.held(before, kind);
    if (this.open === 0) return;
    const { halfFull, isHigh } = recipient.backlog;
    if (!publication.awaitedByOutsider || !(kind ? kind === 'window' && halfFull : isHigh)) this.defer();
    if (kind !== 'asleep' || this.followed === 'no') return;
    this.followed = 'no';
    publication.releaseDeferred();
  }
}

const partsOf = (ticket: Ticket): readonly Ticket[] | undefined => (ticket as Partial<Bundle>).parts;

/** The unsettled jobs of a delivery that keeps its holders, those of its batches too. */
export function jobsOf(ticket: Delivery | Bundle): Job[] {
  const jobs = [...(ticket.holders ?? [])].flatMap((holder) =>
    holder instanceof Job ? holder : jobsOf(holder),
  );
  return ticket instanceof Delivery && ticket.owner && !ticket.outcome ? [ticket, ...jobs] : jobs;
}

/** The deliveries that a ticket stands for, each once. */
export function deliveriesOf(ticket: Ticket): Delivery[] {
  const parts = partsOf(ticket);
  return parts ? [...new Set(parts.flatMap(deliveriesOf))] : [ticket as Delivery];
}

/** The one that names a ticket's work in reports. */
export function firstDelivery(ticket: Ticket): Delivery {
  const parts = partsOf(ticket);
  return parts ? firstDelivery(parts[0]!) : (ticket as Delivery);
}

export const eventsOf = (ticket: Ticket): BusEvent[] =>
  deliveriesOf(ticket).flatMap(({ publication }) => (publication.invented ? [] : publication.event));

/** The event that a handler's publishes follow from. For a batch, that is its first. */
export function causeOf(ticket: Ticket): BusEvent | undefined {
  const { event, invented } = firstDelivery(ticket).publication;
  return invented ? undefined : event;
}
