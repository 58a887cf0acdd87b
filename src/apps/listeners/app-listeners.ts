import { Subscription } from 'rxjs';
import type { Bus } from '../../bus/index.js';
import { internalsOf } from '../../bus/internals.js';
import type { ListenerHolds } from './holds.js';

/** A listener that has joined the bus. */
interface Attached {
  readonly subscription: Subscription;
  holds?(): ListenerHolds;
  takeOver?(holds: ListenerHolds): void;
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
  readonly all = new Subscription();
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
    this.all.add(handle);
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
    for (const listener of [...this.#byName.values()])
      if (listener) internalsOf(this.#bus).endBatches(listener.subscription);
  }

  /** By listener's name. */
  holds(): Map<string, ListenerHolds> {
    return new Map([...this.#byName].flatMap(([name, each]) => (each?.holds ? [[name, each.holds()]] : [])));
  }

  takeOver(holds: Map<string, ListenerHolds>): void {
    for (const [name, each] of holds) this.#byName.get(name)?.takeOver?.(each);
  }
}
