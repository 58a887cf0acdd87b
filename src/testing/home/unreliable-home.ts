import {
  BehaviorSubject,
  EMPTY,
  filter,
  firstValueFrom,
  switchMap,
  throwError,
  timeout,
  type SchedulerLike,
} from 'rxjs';
import type { Home, HomeFeatures } from '../../apps/home/home.js';
import { LocalHome, type LocalHomeOptions } from '../../apps/home/local-home.js';
import { StateCache } from '../../apps/home/state-cache.js';
import { DISCONNECTED, type EntityState } from '../../apps/home/state.js';
import type { Bus } from '../../bus/index.js';

/** As for a real connection. */
const CALL_TIMEOUT_MS = 30_000;

/** A local home whose connection can be cut. */
export class UnreliableHome extends LocalHome {
  /** During an outage, the true states, which the apps cannot see. */
  readonly #unseen$ = new BehaviorSubject<StateCache | undefined>(undefined);
  readonly #back$ = this.#unseen$.pipe(filter((unseen) => !unseen));
  readonly #scheduler: SchedulerLike;

  constructor(bus: Bus, options: LocalHomeOptions) {
    super(bus, options);
    this.#scheduler = bus.scheduler;
  }

  disconnect(): void {
    if (this.#unseen$.value) return;
    this.#unseen$.next(new StateCache(this.cache.getStates()));
    this.feed.publish({ topic: DISCONNECTED, data: { reason: 'The test cut the connection' } });
  }

  /** A server that has restarted dates every state anew. */
  reconnect(restarted: boolean): void {
    const unseen = this.#unseen$.value;
    if (!unseen) return;
    const now = new Date(this.#scheduler.now()).toISOString();
    const dates = restarted && { lastChanged: now, lastUpdated: now };
    const states = unseen.getStates().map((state) => ({ ...state, ...dates }));
    this.feed.publishReturn(this.cache.replace(states, !restarted), restarted);
    this.#unseen$.next(undefined);
  }

  override forApps(): Home & Omit<HomeFeatures, 'getLocation'> {
    const home = super.forApps();
    return {
      ...home,
      callService: (...call) => this.#whenConnected(() => home.callService(...call), call[3]?.timeoutMs),
      fireEvent: (...event) => this.#whenConnected(() => home.fireEvent(...event)),
      setState: (...update) => this.#whenConnected(async () => home.setState(...update)),
      send: (command) => this.#whenConnected(() => home.send(command)),
      subscribe: (command) =>
        this.#unseen$.pipe(switchMap((unseen) => (unseen ? EMPTY : home.subscribe(command)))),
      whenSynced: () => this.#unseen$.value && firstValueFrom(this.#back$).then(() => {}),
    };
  }

  override getState(entityId: string): EntityState | undefined {
    return (this.#unseen$.value ?? this.cache).getState(entityId);
  }

  override publish(event: { topic: string; data: unknown }): void {
    if (!this.#unseen$.value) super.publish(event);
  }

  protected override change(entityId: string, state: EntityState | null): void {
    if (this.#unseen$.value) this.#unseen$.value.update(entityId, state);
    else super.change(entityId, state);
  }

  #whenConnected<Result>(send: () => Promise<Result>, timeoutMs = CALL_TIMEOUT_MS): Promise<Result> {
    if (!this.#unseen$.value) return send();
    const message = `There was no connection to Home Assistant for ${timeoutMs} ms, so it was not sent`;
    const tooSlow = (): Error => Object.assign(new Error(message), { code: 'timeout' });
    const limit = { first: timeoutMs, scheduler: this.#scheduler, with: () => throwError(tooSlow) };
    return firstValueFrom(this.#back$.pipe(timeout(limit))).then(send);
  }
}
