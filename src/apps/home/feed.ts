import { Subscription, type SchedulerLike } from 'rxjs';
import { BacklogFullError, BusWarning, type Bus } from '../../bus/index.js';
import { internalsOf, type BusInternals } from '../../bus/internals.js';
import { messageOf } from '../../support/message-of.js';
import { MissedChanges } from './missed-changes.js';
import { isLatePress } from './presses.js';
import { CONNECTED, STATE_CHANGED, SYNCED, type StateChangeRecord } from './state.js';

const WARN_EVERY_MS = 10_000;
const RETRY_MS = 1000;

export interface FeedStats {
  /** Events that the bus took. */
  published: number;
  /** Events that found no room when they came, or that a transport failed to send. */
  refused: number;
  /** Refused state changes that are still to be published. */
  pending: number;
  /** Refused state changes that were joined to a later one of the same entity. */
  merged: number;
  /** Refused events that will never be published. */
  lost: number;
}

/** Publishes a home's events without ever making it wait. Refused state changes are published later. */
export class Feed {
  readonly #bus: BusInternals;
  readonly #scheduler: SchedulerLike;
  readonly #missed = new MissedChanges();
  readonly #open = new Subscription();
  readonly #counts = { published: 0, refused: 0, lost: 0 };
  #warnedAt = -Infinity;
  #catchUpDue = false;

  constructor(bus: Bus) {
    this.#bus = internalsOf(bus);
    this.#scheduler = bus.scheduler;
    this.#open.add(this.#bus.workEnded$.subscribe(() => this.#catchUpSoon()));
    this.#open.add(this.#bus.closing$.subscribe(() => this.close()));
  }

  stats(): FeedStats {
    return { ...this.#counts, pending: this.#missed.size, merged: this.#missed.merged };
  }

  publishChange(change: StateChangeRecord): void {
    if (!this.#missed.has(change.entityId))
      return this.#offer(STATE_CHANGED + change.entityId, change, change);
    this.#missed.add(change, 'push');
    this.#countRefusal('earlier changes still wait for room');
  }

  /** Tells of the end of an outage, and of the differences that were found after it. */
  publishReturn(changes: StateChangeRecord[], restarted: boolean): void {
    const now = this.#scheduler.now();
    this.publish({ topic: CONNECTED, data: { restarted } });
    for (const change of changes) if (!isLatePress(change, now)) this.publishChange(change);
    this.publish({ topic: SYNCED, data: {} });
  }

  /** For an event that is no state change. If it is refused, it is lost. */
  publish({ topic, data }: { topic: string; data: unknown }): void {
    this.#offer(topic, data, undefined);
  }

  close(): void {
    this.#open.unsubscribe();
    const { size } = this.#missed;
    while (this.#missed.take()) this.#counts.lost++;
    if (size > 0) this.#warn('home-events-lost', `${size} state changes still waited for room at the end`);
  }

  #offer(topic: string, data: unknown, change: StateChangeRecord | undefined): void {
    if (this.#open.closed) return;
    try {
      this.#bus.offer(topic, data).catch((error: unknown) => {
        this.#counts.published--;
        this.#onSendFailed(error, change);
      });
      this.#counts.published++;
    } catch (error) {
      // Any other error means that the event can never be sent.
      if (change && error instanceof BacklogFullError) this.#missed.add(change, 'unshift');
      else this.#counts.lost++;
      this.#countRefusal(messageOf(error));
    }
  }

  /** The pause keeps a broker that rejects everything from making a busy loop. */
  #onSendFailed(error: unknown, change: StateChangeRecord | undefined): void {
    if (change && !this.#open.closed) {
      this.#missed.add(change, 'unshift');
      if (!this.#catchUpDue) this.#open.add(this.#scheduler.schedule(() => this.#catchUp(), RETRY_MS));
      this.#catchUpDue = true;
    } else {
      this.#counts.lost++;
    }
    this.#countRefusal(messageOf(error));
  }

  /** Not at once, since the bus is in the middle of settling; but before any new event is read. */
  #catchUpSoon(): void {
    if (this.#missed.size === 0 || this.#catchUpDue) return;
    this.#catchUpDue = true;
    queueMicrotask(() => this.#catchUp());
  }

  #catchUp(): void {
    this.#catchUpDue = false;
    for (let left = this.#missed.size; left > 0 && !this.#bus.backlog.full; left--) {
      const change = this.#missed.take();
      if (change) this.#offer(STATE_CHANGED + change.entityId, change, change);
    }
  }

  #countRefusal(cause: string): void {
    const count = ++this.#counts.refused;
    const now = this.#scheduler.now();
    if (Math.abs(now - this.#warnedAt) < WARN_EVERY_MS) return;
    this.#warnedAt = now;
    this.#warn(
      'home-event-refused',
      `The bus refused an event of the home (${count} so far): ${cause}. ` +
        'State changes will be published once there is room.',
    );
  }

  #warn(code: string, message: string): void {
    this.#bus.warn(new BusWarning(code, message));
  }
}
