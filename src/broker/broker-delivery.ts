import { noop } from 'rxjs';
import { hold } from '../engine/holding.js';
import type { Job } from '../engine/job.js';
import type { Ending, HoldKind, Reached, Ticket, TicketHolder } from '../engine/ticket.js';
import type { BusEvent } from '../bus/events.js';
import { Delivery, deliveriesOf } from '../bus/listening/delivery.js';
import type { Publication } from '../bus/publishing/publication.js';
import type { WindowExit } from './port.js';
import type { Entry } from './roster.js';

export interface DeliveryWatcher {
  phaseChanged(): void;
  keeps(exit: WindowExit): boolean;
  /** Also called if the event came to nothing as it arrived, and so was no delivery. */
  ended(delivery: BrokerDelivery): void;
}

/** A delivery whose message waits in a broker for its outcome. It can tell where its values are. */
export class BrokerDelivery extends Delivery {
  readonly durable = true;
  /** Its values in windows and in batches. */
  readonly holds: Record<HoldKind, number> = { window: 0, batch: 0 };
  isEnded = false;
  /** It has ended, and neither failed nor was cut off. */
  isDone = false;
  /** Whether its values became any job. */
  wasTaken = false;
  private readonly jobs: Job[] = [];
  /** One for its arrival, and one for each `retain`. */
  private references = 1;
  private windowsEnded = 0;

  constructor(
    publication: Publication,
    readonly entry: Entry,
    readonly redelivery: Reached | undefined,
    private readonly watcher: DeliveryWatcher,
  ) {
    super(publication, entry.listener.accounts);
  }

  /** Whether any of its values is anywhere but in a window or a batch. */
  get isActive(): boolean {
    const held = this.holds.window + this.holds.batch;
    return !this.isEnded && (held === 0 || this.jobs.filter(({ outcome }) => !outcome).length > held);
  }

  get hasBegun(): boolean {
    return this.jobs.some(hasBegun);
  }

  /** A scope gave it its outcome and ran none of its values, so it did not stand in its own way there. */
  get wasShutOut(): boolean {
    const ranIn = new Set(this.jobs.filter(hasBegun).map(({ scope }) => scope));
    return this.jobs.some(({ outcome, scope }) => outcome === this.ending.outcome && !ranIn.has(scope));
  }

  override retain(holder?: TicketHolder): void {
    this.references++;
    this.wasTaken = true;
    if (holder) this.jobs.push(holder as Job);
    super.retain(holder);
  }

  override release(ending: Ending): void {
    super.release(ending);
    this.isEnded = --this.references === 0;
    if (this.isEnded) this.watcher.ended(this);
    else this.watcher.phaseChanged();
  }

  override hold(kind: HoldKind, change: 1 | -1): void {
    this.holds[kind] += change;
    super.hold(kind, change);
    this.watcher.phaseChanged();
  }

  /**
   * Under `restart`, a redelivery gives way to any other event that is no older. Never to its own run from
   * a lost connection, whose failure could not be stored.
   */
  yieldsTo(other: Ticket): boolean {
    if (!this.redelivery) return false;
    const own = this.publication.event;
    const events = deliveriesOf(other).map(({ publication }) => publication.event);
    const isOwn = ({ id, source }: BusEvent): boolean => id === own.id && source === own.source;
    return !events.some(isOwn) && events.some(({ time }) => time >= own.time);
  }

  keeps(holder: TicketHolder, pass: () => void): boolean {
    const job = holder as Job;
    const isKept = this.watcher.keeps({
      listener: this.entry.id,
      count: ++this.windowsEnded,
      resume() {
        if (job.outcome) return;
        job.stopWork();
        pass();
      },
      fail: (error) => job.settle('failed', error),
    });
    if (isKept) hold(job, 'window', { unsubscribe: noop });
    return isKept;
  }

  /**
   * Cancels all its jobs but those whose handler has begun, or only those in windows and batches. What a
   * running `project` emitted could replace its own redelivery in a window.
   */
  withdraw(which: 'waiting' | 'held'): void {
    const isInHandler = (job: Job): boolean => job.scope === this.entry.listener.executor && hasBegun(job);
    for (const job of [...this.jobs].reverse()) {
      if (which === 'held' ? job.work?.heldIn : !isInHandler(job)) job.settle('cancelled');
    }
  }

  endBatches(): void {
    // The array grows if an emitted batch enters another.
    for (const job of this.jobs) job.work?.endBatch?.();
  }
}

const hasBegun = ({ running, attempts }: Job): boolean => running || attempts > 0;
