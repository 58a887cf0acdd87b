import { Subscription } from 'rxjs';
import type { Handler, ListenerOptions } from '../../bus/index.js';
import { onAbort } from '../../support/on-abort.js';
import type { Agenda } from '../agenda.js';
import type { RepeatingJobOptions } from '../app-bus.js';
import type { AppListeners } from '../listeners/app-listeners.js';
import type { Surroundings } from '../surroundings.js';
import type { JobOrder } from './jobs.js';
import { repeats, type Schedule } from './schedule.js';
import type { StoredTimer } from './stored-timers.js';

const GRACE_MS = 300_000;

/**
 * One version's access to its app's agenda. What it asks of jobs takes effect when its listeners join the
 * bus, so that a reload that fails changes none. Stored timers change at once, as values of the store do.
 */
export class AppJobs {
  readonly #agenda: Agenda;
  readonly #surroundings: Surroundings;
  readonly #listeners: AppListeners;
  readonly #version: number;
  readonly #handles = new Map<string, Subscription>();
  /** Once this version has been replaced, the names that it has scheduled since. */
  #lateNames: Set<string> | undefined;

  constructor(agenda: Agenda, surroundings: Surroundings, listeners: AppListeners) {
    this.#agenda = agenda;
    this.#surroundings = surroundings;
    this.#listeners = listeners;
    this.#version = agenda.nextVersion();
  }

  add(call: string, schedule: Schedule, handler: Handler, given: RepeatingJobOptions): Subscription {
    const { signal, graceMs = GRACE_MS, ...options } = given;
    const { name } = options;
    if (!this.#maySchedule(name, schedule)) return Subscription.EMPTY;
    this.#handles.get(name)?.unsubscribe();
    const handle = this.#listeners.reserve(call, name);
    this.#handles.set(name, handle);
    handle.add(() => this.#handles.delete(name));
    if (signal?.aborted) handle.unsubscribe();
    else if (signal) handle.add(onAbort(signal, () => handle.unsubscribe()));

    const order: JobOrder = {
      name,
      schedule,
      handler,
      options: options as ListenerOptions,
      graceMs,
      time: this.#surroundings.bus.scheduler.now(),
      version: this.#version,
      handle,
    };
    this.#listeners.attachments.do(() => {
      if (handle.closed) return;
      this.#agenda.storedTimers.forget(name);
      const start = this.#agenda.jobs.add(order);
      // A repeating job goes on from its stored progress, which has been read by the time that the app starts.
      if (repeats(schedule)) this.#listeners.firstRuns.do(start);
      else start();
    });
    return handle;
  }

  publishAt(name: string, timer: StoredTimer): Promise<void> {
    const { cannotStore } = this.#surroundings;
    if (cannotStore) throw new Error(`publishAt cannot be used: ${cannotStore}`);
    const stored = this.#agenda.storedTimers.set(name, timer);
    this.#cancelJob(name);
    return stored;
  }

  cancel(name: string): Promise<void> {
    this.#cancelJob(name);
    return this.#agenda.storedTimers.cancel(name);
  }

  /** The next version has taken this one's place. */
  retire(): void {
    this.#lateNames = new Set();
    this.#agenda.jobs.end('repeating');
  }

  endAll(): void {
    for (const handle of this.#handles.values()) handle.unsubscribe();
  }

  #cancelJob(name: string): void {
    this.#handles.get(name)?.unsubscribe();
    this.#listeners.attachments.do(() => {
      const job = this.#agenda.jobs.get(name);
      if (job && job.version < this.#version) job.handle.unsubscribe();
    });
  }

  /**
   * A replaced version may still have a handler that started a pump, and must stop it. But its `runIn` does
   * not override newer code, and a job that schedules itself must not keep old code running for ever.
   */
  #maySchedule(name: string, schedule: Schedule): boolean {
    const agenda = this.#agenda;
    const late = this.#lateNames;
    if (repeats(schedule)) return !agenda.isStopped && !late;
    if (agenda.isStopped) agenda.warnOfDropped(name);
    if (agenda.isStopped || (agenda.jobs.get(name)?.version ?? 0) > this.#version) return false;
    if (late?.has(name)) {
      agenda.logger.warn(`The job '${name}' is not scheduled again, because its code has been replaced`);
      return false;
    }
    late?.add(name);
    return true;
  }
}
