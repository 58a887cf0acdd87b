import { merge, Subject, Subscription, take, timer as rxTimer } from 'rxjs';
import { watch } from '../../bus/internals.js';
import { messageOf } from '../../support/message-of.js';
import { CONNECTED } from '../home/state.js';
import type { Logger } from '../logger.js';
import type { Notebook } from '../store/notebook.js';
import type { Surroundings } from '../surroundings.js';
import { momentCalendar } from './calendars.js';
import { JobTimer } from './job-timer.js';
import type { ScheduledJob } from './jobs.js';
import { publishAndFollow } from './publish-and-follow.js';

/** The event that is to be published, and when. */
export interface StoredTimer {
  readonly time: number;
  readonly topic: string;
  readonly data: unknown;
  /** The same each time that it is published. */
  readonly id: string;
}

const PAUSES_MS = [1000, 2000, 5000, 15_000, 30_000, 60_000];

/** They are written as one value. */
const MAX_TIMERS = 1000;

/** The timers of `publishAt` of one app, through all its versions. One is deleted only once it is handled. */
export class StoredTimers {
  readonly #armed = new Map<string, Subscription>();
  readonly #life = new Subscription();
  readonly #versionStarted$ = new Subject<void>();
  readonly #app: string;
  readonly #surroundings: Surroundings;
  readonly #logger: Logger;
  readonly #notebook: Notebook<StoredTimer>;
  #started = false;

  constructor(app: string, surroundings: Surroundings, logger: Logger, notebook: Notebook<StoredTimer>) {
    this.#app = app;
    this.#surroundings = surroundings;
    this.#logger = logger;
    this.#notebook = notebook;
    surroundings.timers.add(this.#life);
  }

  list(): ScheduledJob[] {
    const { bus, place } = this.#surroundings;
    return Array.from(this.#notebook.entries, ([name, { time, topic }]) => ({
      app: this.#app,
      name,
      schedule: `once, publishes ${topic}`,
      nextTime: time > bus.scheduler.now() ? time : null,
      timeZone: place().timeZone,
    }));
  }

  /** The ids of their events. */
  ids(): Set<string> {
    return new Set(Array.from(this.#notebook.entries.values(), ({ id }) => id));
  }

  /** Resolves when the timer is stored. If the store fails, it still fires while this process lasts. */
  set(name: string, timer: StoredTimer): Promise<void> {
    const { entries } = this.#notebook;
    if (entries.size >= MAX_TIMERS && !entries.has(name)) {
      throw new RangeError(`publishAt: the app '${this.#app}' already has ${MAX_TIMERS} timers`);
    }
    this.#armed.get(name)?.unsubscribe();
    const stored = this.#notebook.write(name, timer);
    this.#armAll();
    return stored;
  }

  cancel(name: string): Promise<void> {
    this.#armed.get(name)?.unsubscribe();
    return this.#notebook.write(name, undefined);
  }

  /** `cancel`, for a caller that does not wait. */
  forget(name: string): void {
    this.#armed.get(name)?.unsubscribe();
    this.#notebook.note(name, undefined);
  }

  /** Nothing fires before the app's first version has started, and has its listeners. */
  versionStarted(): void {
    if (this.#started) return this.#versionStarted$.next();
    this.#started = true;
    this.#armWhenRead(0);
  }

  /** The timers stay in the store. */
  stop(): void {
    this.#life.unsubscribe();
  }

  #armWhenRead(failures: number): void {
    this.#armAll();
    if (this.#notebook.isRead) return;
    this.#pause(this.#life, failures, () => {
      void this.#notebook.open().then(() => this.#armWhenRead(failures + 1));
    });
  }

  #armAll(): void {
    if (!this.#started || this.#life.closed) return;
    for (const [name, stored] of this.#notebook.entries) {
      if (this.#armed.has(name)) continue;
      const timer = new JobTimer(this.#surroundings.clock, () => this.#fire(name, stored, timer.life, 0));
      this.#armed.set(name, timer.life);
      timer.life.add(() => this.#armed.delete(name));
      this.#life.add(timer.life);
      timer.follow(momentCalendar(stored.time), stored.time);
    }
  }

  #fire(name: string, stored: StoredTimer, life: Subscription, failures: number): void {
    void this.#publish(name, stored, failures === 0).then((isOver) => {
      if (this.#notebook.entries.get(name) !== stored) return;
      if (isOver) this.forget(name);
      else this.#pause(life, failures, () => this.#fire(name, stored, life, failures + 1));
    });
  }

  /** Says whether the timer is over. A handler's failure is reported by the bus. */
  async #publish(name: string, stored: StoredTimer, isFirst: boolean): Promise<boolean> {
    const warn = (fault: string): void =>
      this.#logger.warn(`The timer '${name}' ${fault}. It fires again until it is handled or cancelled`);
    try {
      const fate = await publishAndFollow(this.#surroundings.bus, stored);
      if (fate === 'unheard' && isFirst) warn(`published '${stored.topic}', which no listener handled`);
      return fate === 'handled' || fate === 'hopeless';
    } catch (error) {
      if (isFirst) warn(`could not publish '${stored.topic}': ${messageOf(error)}`);
      return false;
    }
  }

  /** The end of an outage, or new code, may be all that was missing, so either cuts the pause short. */
  #pause(life: Subscription, failures: number, then: () => void): void {
    if (life.closed) return;
    const { bus } = this.#surroundings;
    const passed$ = rxTimer(PAUSES_MS[Math.min(failures, PAUSES_MS.length - 1)]!, bus.scheduler);
    life.add(merge(passed$, watch(bus, CONNECTED), this.#versionStarted$).pipe(take(1)).subscribe(then));
  }
}
