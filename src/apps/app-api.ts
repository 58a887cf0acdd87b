import { defer, EMPTY, Observable, takeUntil } from 'rxjs';
import { onAbort } from '../support/on-abort.js';
import { createAppStore, type AppStore } from './store/app-store.js';
import {
  checkCommand,
  checkEvent,
  checkState,
  type CallResult,
  type Command,
  type Home,
  type HomeFeatures,
  type ServiceCallOptions,
} from './home/home.js';
import { entityIdsIn } from './home/state.js';
import type { Surroundings } from './surroundings.js';

/** An app's access to its home and its memory. Every member may be destructured. */
export interface AppApi extends Home {
  /** Resolves when the home has carried the call out: to its response, if `returnResponse` asked for that. */
  readonly callService: {
    (
      domain: string,
      service: string,
      data: Record<string, unknown> | undefined,
      options: ServiceCallOptions & { returnContext: true },
    ): Promise<CallResult>;
    (...call: Parameters<Home['callService']>): Promise<unknown>;
  };
  /** Fires an event in the home, which comes back as `hass.event.TYPE`. */
  readonly fireEvent: HomeFeatures['fireEvent'];
  /** Sets what the home shows for an entity, and controls no device. Attributes carry over unless given. */
  readonly setState: (
    entityId: string,
    state: string | number,
    attributes?: Record<string, unknown>,
  ) => Promise<void>;
  /** Sends any websocket command but a subscription, and resolves to its result. */
  readonly send: (command: Command) => Promise<unknown>;
  /**
   * The events of a websocket subscription, such as `render_template`. It subscribes again after an outage,
   * and completes when this version of the app ends. The type of an event is your claim.
   */
  readonly subscribe: <Event = unknown>(command: Command) => Observable<Event>;
  readonly store: AppStore;
  /** The zone of local times, such as `Europe/Amsterdam`. */
  readonly timeZone: string;
}

/** `ended` aborts when the app's version ends. */
export function createAppApi(
  app: string,
  { home, store, place, onEntityNamed }: Surroundings,
  ended: AbortSignal,
): AppApi {
  const ended$ = new Observable<void>((subscriber) => onAbort(ended, () => subscriber.next()));

  function lacks(feature: string): never {
    throw new Error(`Cannot ${feature}: no Home Assistant is configured, or this home has no ${feature}`);
  }

  const callService: Home['callService'] = (...call) => {
    for (const entityId of entityIdsIn({ ...call[2], ...call[3]?.target })) {
      // `all` and `none` are no entities.
      if (entityId.includes('.')) onEntityNamed?.({ app, pattern: entityId, use: 'call' });
    }
    return home.callService(...call);
  };

  return {
    getState(entityId) {
      const state = home.getState(entityId);
      if (!state) onEntityNamed?.({ app, pattern: entityId, use: 'read' });
      return state;
    },
    getStates: () => home.getStates(),
    callService: callService as AppApi['callService'],
    async fireEvent(type, data) {
      checkEvent(type, data);
      return home.fireEvent ? home.fireEvent(type, data) : lacks('fireEvent');
    },
    async setState(entityId, state, attributes) {
      checkState(entityId, state, attributes);
      await (home.setState ? home.setState(entityId, state, attributes) : lacks('setState'));
    },
    async send(command) {
      checkCommand('send', command);
      return home.send ? home.send(command) : lacks('send');
    },
    subscribe(command) {
      checkCommand('subscribe', command);
      const events = (): Observable<unknown> =>
        home.subscribe ? home.subscribe(command) : lacks('subscribe');
      return defer(() => (ended.aborted ? EMPTY : events())).pipe(takeUntil(ended$)) as Observable<never>;
    },
    store: createAppStore(app, store),
    get timeZone() {
      return place().timeZone;
    },
  };
}
