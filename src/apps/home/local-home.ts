import { defer, isObservable } from 'rxjs';
import { BusWarning, type Bus } from '../../bus/index.js';
import { internalsOf } from '../../bus/internals.js';
import { isObject } from '../../support/check.js';
import { nextTurn } from '../../support/next-turn.js';
import { Feed } from './feed.js';
import {
  callOutcome,
  checkState,
  copyAsSent,
  noteServiceCall,
  type Command,
  type Home,
  type HomeFeatures,
  type ServiceCall,
} from './home.js';
import { sameState } from './same-value.js';
import { stateAfter } from './service-effects.js';
import { StateCache } from './state-cache.js';
import { nextState, otherEvent, serviceCallEvent, type Context, type EntityState } from './state.js';

/** Starting states by entity id. A number stands for its text. */
export type StartingStates = Record<
  string,
  string | number | { state: string | number; attributes?: Record<string, unknown> }
>;

export interface StateUpdate {
  readonly entityId: string;
  readonly state: string | number;
  readonly attributes?: Record<string, unknown>;
  readonly context?: Context;
}

export interface LocalHomeOptions {
  readonly states?: StartingStates;
  /** Whether `turn_on` and its like change states. */
  readonly obeyCalls?: boolean;
  /** The time to note on a call. The default is the bus's. */
  readonly now?: () => number;
  /** Hears of each service call, which is carried out once this has ended. */
  readonly onCall?: (call: ServiceCall, wantsResponse: boolean) => unknown;
  /** Hears of an app's `fireEvent`, `setState`, `send` and `subscribe`. */
  readonly onRequest?: (
    kind: 'fire' | 'set' | 'send' | 'subscribe',
    name: string,
    data: Record<string, unknown>,
  ) => void;
}

/** Apps that answer their own calls would never let go of the thread, with no network in between. */
const MAX_ECHOES_IN_A_TURN = 10_000;

/** A home that exists only in memory. It answers apps as Home Assistant would. */
export class LocalHome {
  /** What the apps see. */
  readonly cache = new StateCache();
  readonly feed: Feed;
  /** What answers a `'domain.service'`, or a type of command. */
  readonly mocks = new Map<string, (request: never) => unknown>();
  readonly #bus: Bus;
  readonly #options: LocalHomeOptions;
  #contexts = 0;
  #echoes = 0;

  constructor(bus: Bus, options: LocalHomeOptions) {
    this.#bus = bus;
    this.#options = options;
    this.feed = new Feed(bus);
    for (const [entityId, given] of Object.entries(options.states ?? {})) {
      const update = { entityId, ...(isObject(given) ? given : { state: given }) };
      this.cache.update(entityId, this.#next(undefined, update));
    }
  }

  /** The face that a host of apps is given. */
  forApps(): Home & Pick<HomeFeatures, 'fireEvent' | 'setState' | 'send' | 'subscribe'> {
    const { onRequest } = this.#options;
    return {
      getState: this.cache.getState,
      getStates: this.cache.getStates,
      callService: (...call) => this.#callService(...call),
      fireEvent: async (type, data = {}) => {
        const context = this.#ownContext();
        onRequest?.('fire', type, copyAsSent(data));
        this.#echo(() => this.publish(otherEvent(type, copyAsSent(data), context)));
        return { context };
      },
      setState: (entityId, state, given) => {
        onRequest?.('set', entityId, { state, attributes: given });
        const attributes = given ?? this.cache.lastKnown(entityId)?.attributes;
        this.#echo(() => this.setState({ entityId, state, attributes, context: this.#ownContext() }));
      },
      send: async (command) => this.#answer('send', command),
      subscribe: (command) =>
        defer(() => {
          const answer = this.#answer('subscribe', command);
          return isObservable(answer) ? answer : Promise.resolve(answer);
        }),
    };
  }

  /** The entity's true state. */
  getState(entityId: string): EntityState | undefined {
    return this.cache.getState(entityId);
  }

  /** As in Home Assistant, setting what is already set publishes nothing. */
  setState(update: StateUpdate): void {
    const before = this.getState(update.entityId);
    const next = this.#next(before, update);
    if (!sameState(before, next)) this.change(update.entityId, next);
  }

  removeState(entityId: string): void {
    if (this.getState(entityId)) this.change(entityId, null);
  }

  publish(event: { topic: string; data: unknown }): void {
    this.feed.publish(event);
  }

  newContext(userId: string | null): Context {
    return { id: `context-${++this.#contexts}`, parentId: null, userId };
  }

  protected change(entityId: string, state: EntityState | null): void {
    this.feed.publishChange(this.cache.update(entityId, state));
  }

  #answer(kind: 'send' | 'subscribe', command: Command): unknown {
    const { type, ...data } = copyAsSent(command);
    this.#options.onRequest?.(kind, type, data);
    const mock = this.mocks.get(type) as ((command: Command) => unknown) | undefined;
    if (!mock) throw new Error(`Cannot ${kind} ${type}: there is no Home Assistant, and no mock for it`);
    return mock({ type, ...data });
  }

  #ownContext(): Context {
    return this.newContext('headgate');
  }

  async #callService(...given: Parameters<Home['callService']>): Promise<unknown> {
    const { now = () => this.#bus.scheduler.now(), onCall, obeyCalls } = this.#options;
    const options = given[3] ?? {};
    const call = noteServiceCall(now(), ...given);
    const { domain, service, data, target } = call;
    const heard = onCall?.(call, !!options.returnResponse);
    if (heard instanceof Promise) await heard;

    const context = this.#ownContext();
    const event = serviceCallEvent(domain, service, { ...data, ...target }, context);
    this.#echo(() => this.publish(event));
    const mock = this.mocks.get(`${domain}.${service}`) as ((call: ServiceCall) => unknown) | undefined;
    const response = mock && (await mock(call));
    for (const entityId of obeyCalls ? event.data.entityIds : []) {
      const before = this.getState(entityId);
      const state = before && stateAfter(event.data, before);
      if (state !== undefined) this.#echo(() => this.setState({ entityId, state, context }));
    }
    return callOutcome(options, { context, response });
  }

  /** Tells the apps of what one of them did. */
  #echo(tell: () => void): void {
    if (this.#echoes === 0) void nextTurn().then(() => (this.#echoes = 0));
    if (++this.#echoes <= MAX_ECHOES_IN_A_TURN) return tell();
    if (this.#echoes > MAX_ECHOES_IN_A_TURN + 1) return;
    const message =
      `The apps made ${MAX_ECHOES_IN_A_TURN} calls without a pause, and are not told of the rest. ` +
      'Does a handler answer its own calls?';
    internalsOf(this.#bus).warn(new BusWarning('endless-calls', message));
  }

  #next(before: EntityState | undefined, { entityId, state, attributes, context }: StateUpdate): EntityState {
    checkState(entityId, state, attributes);
    const update = {
      entityId,
      state: String(state),
      attributes: attributes && copyAsSent(attributes),
      context,
    };
    return nextState(before, update, this.#bus.scheduler.now());
  }
}
