import type { Wait } from '../../engine/lending.js';
import { isFailure, REPLACED, type Outcome } from '../../engine/outcome.js';
import type { Ending, HoldKind, Ticket, TicketHolder } from '../../engine/ticket.js';
import { onAbort } from '../../support/on-abort.js';
import type { BusEvent } from '../events.js';
import type { Publication } from '../publishing/publication.js';
import type { ListenerIdentity } from '../stats.js';

/** The listener's side of a delivery. */
export interface Recipient {
  readonly identity: ListenerIdentity;
  /** The bus's backlog, as a share of its limit. */
  readonly backlogShare: number;
  received(delivery: Delivery): void;
  settled(delivery: Delivery, outcome: Outcome): void;
}

/** From these shares of `maxBacklog` on, an outsider waits for a held delivery to leave, and then to settle. */
const WAIT_FOR_WINDOW = 1 / 2;
const WAIT_FOR_HANDLER = 3 / 4;

/** The ending of a value that was passed on, or dropped by a stock operator. Any other outranks it. */
export const NOTHING: Ending = { outcome: undefined };

/** Of an event's several values a failure wins, then one that was cut off, lost to overload, or handled. */
function rank({ outcome, error }: Ending): number {
  if (!outcome) return 0;
  if (isFailure(outcome)) return 5;
  if (outcome === 'cancelled' && error !== REPLACED) return 4;
  if (outcome === 'backpressureDropped' || outcome === 'queueDropped') return 3;
  return outcome === 'handled' ? 2 : 1;
}

/**
 * One event on its way to one listener, as the ticket of every value that comes of it there. It counts from
 * the first `retain`, so an event that comes to nothing as it arrives is no delivery.
 */
export class Delivery implements Ticket {
  wait: Wait | undefined;
  /** The ending that stands so far. */
  ending: Ending = NOTHING;
  /** Its publisher does not wait for it. */
  deferred = false;
  arriving = true;
  private counted = false;
  /** One for its arrival, and one for each `retain`. */
  private open = 1;
  /** Its values in windows and batches. */
  private held = 0;
  /** Its jobs, kept only where a handler waits for it or it can be cancelled. */
  private holders: TicketHolder[] | undefined;
  private stopWatchingSignal: (() => void) | undefined = undefined;

  constructor(
    readonly publication: Publication,
    readonly recipient: Recipient,
  ) {
    this.wait = publication.wait;
    this.holders = (publication.wait ?? publication.signal) && [];
  }

  retain(holder?: TicketHolder): void {
    this.open++;
    if (holder) this.holders?.push(holder);
    if (this.counted) return;
    this.counted = true;
    const { signal } = this.publication;
    this.stopWatchingSignal = signal && onAbort(signal, () => this.cancel());
    this.recipient.received(this);
  }

  release(ending: Ending): void {
    if (this.ending === NOTHING || rank(ending) > rank(this.ending)) this.ending = ending;
    if (--this.open > 0 || !this.counted) return;
    this.endWait();
    this.stopWatchingSignal?.();
    this.recipient.settled(this, this.ending.outcome ?? 'suppressed');
  }

  /** The event has passed through all that takes it at once. */
  arrived(): void {
    this.arriving = false;
    if (this.held > 0) this.deferBelow(WAIT_FOR_WINDOW);
    this.release(NOTHING);
  }

  hold(kind: HoldKind, change: 1 | -1): void {
    this.held += change;
    // While the event is arriving, another of its values may yet fill the batch.
    if (kind === 'batch' && this.arriving) return;
    this.deferBelow(this.held > 0 ? WAIT_FOR_WINDOW : WAIT_FOR_HANDLER);
  }

  defer(): void {
    if (this.deferred) return;
    this.deferred = true;
    this.endWait();
    this.publication.defer();
  }

  deferHandler(): void {
    if (this.publication.wait) this.defer();
  }

  /** Cancels its jobs, wherever they are. A batch that has been emitted goes on, for its other events' sake. */
  private cancel(): void {
    for (const job of [...this.holders!].reverse()) if (job.ticket === this) job.settle('cancelled');
  }

  private deferBelow(backlogShare: number): void {
    if (!this.publication.awaitedByOutsider || this.recipient.backlogShare < backlogShare) this.defer();
  }

  private endWait(): void {
    const { wait } = this;
    if (!wait) return;
    this.wait = undefined;
    for (const job of this.holders!) {
      job.groupWait?.unsubscribe();
      if (job.running) wait.hold.stoppedWaiting();
    }
  }
}

/** The deliveries that a ticket stands for, each once. */
export function deliveriesOf(ticket: Ticket): Delivery[] {
  return ticket.parts ? [...new Set(ticket.parts.flatMap(deliveriesOf))] : [ticket as Delivery];
}

/** The one that names a ticket's work in reports. */
export const firstDelivery = (ticket: Ticket): Delivery =>
  ticket.parts ? firstDelivery(ticket.parts[0]!) : (ticket as Delivery);

export const eventsOf = (ticket: Ticket): BusEvent[] =>
  deliveriesOf(ticket).flatMap(({ publication }) => (publication.invented ? [] : publication.event));

/** The event that a handler's publishes follow from. For a batch, that is its first. */
export function causeOf(ticket: Ticket): BusEvent | undefined {
  const { event, invented } = firstDelivery(ticket).publication;
  return invented ? undefined : event;
}
