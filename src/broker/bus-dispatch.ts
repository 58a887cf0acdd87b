import { isFailure, REPLACED } from '../engine/outcome.js';
import type { Reached } from '../engine/ticket.js';
import type { Core } from '../bus/core.js';
import type { BusEvent } from '../bus/events.js';
import type { Listener } from '../bus/listening/listener.js';
import type { Target } from '../bus/routing/fan-out.js';
import { BrokerDelivery, type DeliveryWatcher } from './broker-delivery.js';
import type { Dispatch, DispatchWatcher, WindowExit } from './port.js';
import type { Entry, Roster } from './roster.js';

const identityOf = ({ source, id }: BusEvent): string => JSON.stringify([source, id]);

/**
 * The events that went back to the broker unfinished, with the listeners that had admitted them. Such a
 * message comes again with no note, and a throttle or a `once` must not drop it on account of itself.
 */
export class Returning {
  static readonly #byBus = new WeakMap<Core, Returning>();
  readonly #listeners = new Map<string, Set<Listener>>();
  /** The flows whose stock operators are to start again. */
  readonly #flows = new Set<Entry>();
  #limit = 0;

  /**
   * It belongs to the bus, since what one relay of an outbox gives back comes again through the next.
   * @param limit Another process may get the message, so the oldest are forgotten.
   */
  static of(core: Core, limit: number): Returning {
    const returning = this.#byBus.get(core) ?? new Returning();
    this.#byBus.set(core, returning);
    returning.#limit = Math.max(returning.#limit, limit);
    return returning;
  }

  add(event: BusEvent, entry: Entry): void {
    const key = identityOf(event);
    this.#listeners.set(key, (this.#listeners.get(key) ?? new Set<Listener>()).add(entry.listener));
    if (this.#listeners.size > this.#limit) this.#listeners.delete(this.#listeners.keys().next().value!);
    if (entry.listener.pipe) this.#flows.add(entry);
  }

  /** To be called before any event is delivered. A stock operator's state could swallow one that returns. */
  take(event: BusEvent): Set<Listener> | undefined {
    for (const flow of this.#flows) {
      this.#flows.delete(flow);
      for (const stage of flow.listener.pipe!.stages) if (stage.stats.name === 'rxjs') stage.reset();
    }
    if (this.#listeners.size === 0) return undefined;
    const key = identityOf(event);
    const listeners = this.#listeners.get(key);
    this.#listeners.delete(key);
    return listeners;
  }
}

/** By `single`, or by a full line that keeps its oldest, for a cause that may pass. */
function wasTurnedAway(delivery: BrokerDelivery): boolean {
  const { outcome } = delivery.ending;
  const keepsOldest = delivery.entry.listener.options.overflow !== 'drop_oldest';
  return (outcome === 'suppressed' || (outcome === 'queueDropped' && keepsOldest)) && delivery.wasShutOut;
}

function endBatchesOf({ pipe }: Listener): void {
  for (const { batchEnds } of pipe?.stages ?? []) for (const end of batchEnds) end();
}

/** One event's deliveries on a real bus. It tells its watcher what each outcome means for the message. */
export class BusDispatch implements Dispatch, DeliveryWatcher {
  private readonly deliveries: BrokerDelivery[] = [];
  private unreached = 0;

  constructor(
    private readonly event: BusEvent,
    private readonly watcher: DispatchWatcher,
    private readonly core: Core,
    private readonly roster: Roster,
    private readonly returning: Returning,
  ) {}

  get phase(): Dispatch['phase'] {
    if (this.unreached > 0) return 'active';
    let phase: Dispatch['phase'] = 'ended';
    for (const delivery of this.deliveries) {
      if (delivery.isEnded) continue;
      if (delivery.isActive) return 'active';
      if (phase !== 'batch') phase = delivery.holds.batch > 0 ? 'batch' : 'window';
    }
    return phase;
  }

  get hasBegun(): boolean {
    return this.deliveries.some(({ isDone, ending, hasBegun }) =>
      isDone ? ending.outcome === 'handled' : hasBegun,
    );
  }

  targetFor(entry: Entry, reached: Reached | undefined): Target {
    const { listener } = entry;
    const { isLastAttempt } = this.watcher;
    this.unreached++;
    return {
      receive: (publication) => {
        const delivery = new BrokerDelivery(publication, entry, reached, this);
        this.deliveries.push(delivery);
        this.unreached--;
        if (isLastAttempt) endBatchesOf(listener);
        if (!listener.subscription.closed) {
          listener.receive(publication, delivery);
          if (isLastAttempt) delivery.endBatches();
          return;
        }
        // A handler that this event reached first has removed it.
        delivery.retain();
        delivery.release({ outcome: 'cancelled' });
        delivery.arrived();
      },
    };
  }

  withdraw(which: 'waiting' | 'held'): void {
    for (const delivery of this.deliveries.filter(({ isDone }) => !isDone).reverse()) {
      if (this.core.state === 'open') this.returning.add(this.event, delivery.entry);
      delivery.withdraw(which);
    }
  }

  endBatches(): void {
    for (const delivery of this.deliveries) delivery.endBatches();
  }

  phaseChanged(): void {
    this.watcher.phaseChanged();
  }

  keeps(exit: WindowExit): boolean {
    return this.watcher.keeps(exit);
  }

  ended(delivery: BrokerDelivery): void {
    const { watcher } = this;
    const { outcome, error } = delivery.ending;
    const { redelivery, entry } = delivery;
    if (outcome && isFailure(outcome)) watcher.failed(entry.id, error);
    else if (outcome === 'cancelled' && error !== REPLACED) watcher.cutOff(entry.id, delivery.hasBegun);
    // A redelivery waits for a moment when the listener is free. Its own earlier run may be what is in the way.
    else if (redelivery && wasTurnedAway(delivery)) watcher.cutOff(entry.id, false);
    else if (!outcome && redelivery === 'handler') {
      watcher.failed(entry.id, new Error('its filter or its pipe swallowed the redelivery'));
    } else {
      delivery.isDone = true;
      if (delivery.wasTaken) watcher.done();
    }
    if (entry.listener.pipeline.taken) this.followOnce(entry, outcome === 'handled', !delivery.isDone);
    watcher.phaseChanged();
  }

  /** A `once` listener takes no new event after its first, and ends when that one has been handled. */
  private followOnce(entry: Entry, isHandled: boolean, isOwed: boolean): void {
    if (isHandled) {
      entry.once = 'handled';
      entry.listener.pipeline.complete();
    } else if (isOwed) entry.once ??= 'owed';
    this.roster.changed$.next();
  }
}
