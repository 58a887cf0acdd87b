import { Subscription } from 'rxjs';
import type { Bus, BusEvent } from '../../bus/index.js';
import { internalsOf } from '../../bus/internals.js';
import type { ListenerHolds } from './holds.js';

/** A listener that has joined the bus. */
interface Attached {
  readonly subscription: Subscription;
  holds?(): ListenerHolds;
  takeOver?(holds: ListenerHolds): void;
  storeHolds?(): void;
  /** Whether it made this event itself, as its successor will too. */
  hasMade?(event: BusEvent): boolean;
  start?(): void;
}

/** Work that is put off until a moment comes, and done at once from then on. */
class Postponed {
  #tasks: (() => void)[] | undefined = [];

  do(task: () => void): void {
    if (this.#tasks) this.#tasks.push(task);
    else task();
  }

  release(): void {
    const tasks = this.#tasks ?? [];
    this.#tasks = undefined;
    for (const task of tasks) task();
  }
}

/** The listeners of one version of one app. */
export class AppListeners {
  /** Listeners join the bus when this is released, which lets a reload swap all of them at one moment. */
  readonly attachments = new Postponed();
  /** `immediate` runs wait for this, so that no handler meets an app that is half set up. */
  readonly firstRuns = new Postponed();
  readonly #all = new Subscription();
  readonly #byName = new Map<string, Attached | undefined>();
  readonly #app: string;
  readonly #bus: Bus;

  constructor(app: string, bus: Bus) {
    this.#app = app;
    this.#bus = bus;
  }

  /** Takes a name, which a job's listener needs too, until the result is unsubscribed. */
  reserve(call: string, name: string): Subscription {
    if (this.#byName.has(name)) {
      throw new TypeError(`${call}: the app '${this.#app}' already has a listener named '${name}'`);
    }
    this.#byName.set(name, undefined);
    return new Subscription(() => this.#byName.delete(name));
  }

  add(call: string, name: string, attach: () => Attached): Subscription {
    const handle = this.reserve(call, name);
    this.#all.add(handle);
    this.attachments.do(() => {
      if (handle.closed) return;
      const listener = attach();
      this.#byName.set(name, listener);
      // Each ends the other: `once`, `signal` and a shutdown end the listener from the bus's side.
      handle.add(() => listener.subscription.unsubscribe());
      listener.subscription.add(() => handle.unsubscribe());
      internalsOf(this.#bus).adoptRunning(listener.subscription);
      this.firstRuns.do(() => listener.start?.());
    });
    return handle;
  }

  /** Hands the batches that are filling to their handlers, or the end of the listeners would cancel them. */
  endBatches(): void {
    for (const [, { subscription }] of this.#attached()) internalsOf(this.#bus).endBatches(subscription);
  }

  /** Ends them all, now and from now on. The app is expected back, so a broker keeps their events. */
  end(): void {
    for (const [, { subscription }] of this.#attached()) internalsOf(this.#bus).retire(subscription);
    this.#all.unsubscribe();
  }

  /** By listener's name. */
  holds(): Map<string, ListenerHolds> {
    return new Map(this.#attached().flatMap(([name, each]) => (each.holds ? [[name, each.holds()]] : [])));
  }

  takeOver(holds: Map<string, ListenerHolds>): void {
    for (const [name, each] of holds) this.#byName.get(name)?.takeOver?.(each);
  }

  storeHolds(): void {
    for (const [, listener] of this.#attached()) listener.storeHolds?.();
  }

  /** The events that the next version can handle in their place, each with its listener's name. */
  waitingEvents(): [name: string, event: BusEvent][] {
    const internals = internalsOf(this.#bus);
    return this.#attached().flatMap(([name, listener]) =>
      internals
        .waitingEvents(listener.subscription)
        .flatMap((event) => (listener.hasMade?.(event) ? [] : [[name, event]])),
    );
  }

  /** Says whether the listener of that name has taken it. */
  takeEvent(name: string, event: BusEvent): boolean {
    const listener = this.#byName.get(name);
    return !!listener && internalsOf(this.#bus).redeliver(listener.subscription, event);
  }

  #attached(): [name: string, listener: Attached][] {
    return [...this.#byName].flatMap(([name, listener]) => (listener ? [[name, listener]] : []));
  }
}
