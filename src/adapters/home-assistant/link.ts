import {
  BehaviorSubject,
  firstValueFrom,
  noop,
  ReplaySubject,
  takeUntil,
  timer,
  type SchedulerLike,
} from 'rxjs';
import type { HomeLocation } from '../../apps/home/location.js';
import { DISCONNECTED, type EntityState } from '../../apps/home/state.js';
import { messageOf } from '../../support/message-of.js';
import { BusWarning, type Bus } from '../../bus/index.js';
import { internalsOf } from '../../bus/internals.js';
import { HomeAssistantError } from './errors.js';
import { Mirror } from './mirror.js';
import type { Settings } from './options.js';
import { Session } from './session.js';
import { parseEvent, parseLocation, parseState } from './wire.js';

const RETRY_MS = [250, 500, 1000, 2000, 5000];
const CONFIG_UPDATED = 'hass.event.core_config_updated';
const STARTING_POLL_MS = 500;
/** A session that lasts this long was a good one, so the pauses start again from the shortest. */
const STABLE_MS = 10_000;

/** Keeps one session going after another, until it is closed or its token is refused. */
export class Link {
  readonly mirror: Mirror;
  /** The session that can take calls. It errors once there will never be another. */
  readonly ready$ = new BehaviorSubject<Session | undefined>(undefined);
  reconnects = -1;
  malformed = 0;
  location: HomeLocation = {};
  readonly #settings: Settings;
  readonly #scheduler: SchedulerLike;
  readonly #warn: (code: string, message: string) => void;
  readonly #closed$ = new ReplaySubject<void>(1);
  #closedBy: HomeAssistantError | undefined;
  #session: Session | undefined;

  constructor(bus: Bus, settings: Settings) {
    const internals = internalsOf(bus);
    this.mirror = new Mirror(bus);
    this.#settings = settings;
    this.#scheduler = bus.scheduler;
    this.#warn = (code, message) => internals.warn(new BusWarning(code, message));
  }

  /** Resolves with the reason for which it stopped trying. */
  async run(): Promise<HomeAssistantError> {
    let failures = 0;
    let told: string | undefined;
    while (!this.#closedBy) {
      const began = this.#scheduler.now();
      const connections = this.reconnects;
      const reason = await this.#runSession();
      if (reason.code === 'invalid_auth' || (this.reconnects < 0 && !this.#settings.waitForServer)) {
        this.close(reason);
      }
      if (this.#closedBy) break;

      if (this.reconnects > connections) told = undefined;
      if (reason.message !== told)
        this.#warn('home-assistant-disconnected', `${reason.message}. Trying again`);
      told = reason.message;
      if (this.reconnects > connections && this.#scheduler.now() - began >= STABLE_MS) failures = 0;
      await this.#pause(RETRY_MS[Math.min(failures++, RETRY_MS.length - 1)]!);
    }
    return this.#closedBy;
  }

  close(reason = new HomeAssistantError('closed', 'The connection to Home Assistant was closed')): void {
    if (this.#closedBy) return;
    this.#closedBy = reason;
    this.#closed$.next();
    this.#session?.end(reason);
    this.mirror.feed.close();
    this.ready$.error(reason);
  }

  async #runSession(): Promise<HomeAssistantError> {
    const session = (this.#session = new Session(this.#settings, this.#scheduler));
    try {
      await session.opened;
      await this.#subscribe(session);
      await this.#untilRunning(session);
      await this.mirror.synchronize(() => this.#fetchStates(session));
      if (++this.reconnects > 0) this.#warn('home-assistant-reconnected', 'Home Assistant is back');
      this.ready$.next(session);
    } catch (error) {
      session.end(messageOf(error));
    }
    const reason = await session.ended;
    this.mirror.suspend();
    const wasReady = !this.#closedBy && this.ready$.value === session;
    this.ready$.next(undefined);
    if (wasReady) this.mirror.feed.publish({ topic: DISCONNECTED, data: { reason: reason.message } });
    return reason;
  }

  async #subscribe(session: Session): Promise<void> {
    const onEvent = (wire: unknown): void => {
      for (const event of this.#read(parseEvent, wire)) {
        if (!event.change && event.topic === CONFIG_UPDATED) this.#readConfig(session).catch(noop);
        this.mirror.receive(event);
      }
    };
    try {
      await session.subscribe({ type: 'subscribe_events' }, onEvent);
    } catch (error) {
      if ((error as HomeAssistantError).code !== 'unauthorized') throw error;
      this.#warn(
        'home-assistant-not-admin',
        "The token is not an administrator's, so state changes will arrive, but no service calls or custom events",
      );
      session.isAdmin = false;
      for (const type of ['state_changed', 'core_config_updated'])
        await session.subscribe({ type: 'subscribe_events', event_type: type }, onEvent);
    }
  }

  /** While the server starts, entities and services are missing that will soon be there. */
  async #untilRunning(session: Session): Promise<void> {
    for (let polls = 0; ; polls++) {
      const { state = 'RUNNING' } = await this.#readConfig(session);
      if (state === 'RUNNING') return;
      this.mirror.sawStart = true;
      if (polls === 0) this.#warn('home-assistant-starting', `Home Assistant is ${state}. Waiting for it`);
      await session.unlessEnded(this.#pause(STARTING_POLL_MS));
    }
  }

  async #readConfig(session: Session): Promise<{ state?: string }> {
    const config = await session.send<{ state?: string }>({ type: 'get_config' });
    this.location = parseLocation(config);
    return config;
  }

  async #fetchStates(session: Session): Promise<EntityState[]> {
    const states = await session.send<unknown[]>({ type: 'get_states' });
    return states.flatMap((wire) => this.#read(parseState, wire));
  }

  #read<Value>(parse: (wire: unknown) => Value, wire: unknown): Value[] {
    try {
      return [parse(wire)];
    } catch (error) {
      // The first, the tenth, the hundredth and so on.
      if (Number.isInteger(Math.log10(++this.malformed))) {
        const message = `Skipped a message of Home Assistant (${this.malformed} so far): ${messageOf(error)}`;
        this.#warn('home-assistant-malformed', message);
      }
      return [];
    }
  }

  #pause(ms: number): Promise<unknown> {
    return firstValueFrom(timer(ms, this.#scheduler).pipe(takeUntil(this.#closed$)), { defaultValue: 0 });
  }
}
