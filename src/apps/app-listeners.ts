import { Subscription } from 'rxjs';
import type { BusEvent, Handler, ListenerOptions } from '../bus/index.js';
import { aName, check } from '../support/check.js';
import type { AppBus, AttributeChangeOptions } from './app-bus.js';
import { ChangeListener, type ChangeRegistration, type Surroundings } from './change-listener.js';
import {
  anEntityPattern,
  aServicePattern,
  attributeChangeRules,
  checkRegistration,
  stateChangeRules,
} from './check-registration.js';
import { CALL_SERVICE, isRealValue, STATE_CHANGED, type ServiceCallRecord } from './home/state.js';
import type { Logger } from './logger.js';

type Attach = () => { subscription: Subscription; start?(): void };

/** The default `key`. Events that concern no entity share one. */
function entityKey({ topic, data }: BusEvent): unknown {
  if (topic.startsWith(STATE_CHANGED)) return topic;
  return topic.startsWith(CALL_SERVICE) ? (data as ServiceCallRecord).entityIds.toSorted().join() : undefined;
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
  readonly #names = new Set<string>();
  readonly #app: string;
  readonly #surroundings: Surroundings;
  readonly #logger: Logger;

  constructor(app: string, surroundings: Surroundings, logger: Logger) {
    this.#app = app;
    this.#surroundings = surroundings;
    this.#logger = logger;
  }

  createBus(): AppBus {
    return {
      onStateChange: (entityPattern, handler, given) => {
        checkRegistration('onStateChange', { handler, options: given }, stateChangeRules);
        const options = { ...(given as AttributeChangeOptions), app: this.#app };
        this.#warnOfHiddenStates(options);
        return this.#onChange('onStateChange', { entityPattern, attribute: undefined, handler, options });
      },
      onAttributeChange: (entityPattern, attribute, handler, given) => {
        check('onAttributeChange', 'attribute', attribute, aName);
        checkRegistration('onAttributeChange', { handler, options: given }, attributeChangeRules);
        const options = { ...given, app: this.#app };
        return this.#onChange('onAttributeChange', { entityPattern, attribute, handler, options });
      },
      onCallService: (pattern, handler, options) => {
        check('onCallService', 'the pattern', pattern, aServicePattern);
        return this.#on('onCallService', CALL_SERVICE + pattern, { handler, options });
      },
      on: (topic, handler, options) => {
        check('on', 'topic', topic, aName);
        return this.#on('on', topic, { handler, options });
      },
      publish: this.#surroundings.bus.publish,
    };
  }

  #onChange(call: string, registration: ChangeRegistration): Subscription {
    check(call, 'the entity pattern', registration.entityPattern, anEntityPattern);
    return this.#add(
      call,
      registration.options.name,
      () => new ChangeListener(this.#surroundings, registration),
    );
  }

  #on(call: string, pattern: string, given: { handler: unknown; options: { name: string } }): Subscription {
    checkRegistration(call, given);
    const { key = entityKey, ...rest } = given.options as ListenerOptions;
    const options = { ...rest, key, app: this.#app };
    return this.#add(call, given.options.name, () => ({
      subscription: this.#surroundings.bus.on(pattern, given.handler as Handler, options),
    }));
  }

  #add(call: string, name: string, attach: Attach): Subscription {
    if (this.#names.has(name)) {
      throw new TypeError(`${call}: the app '${this.#app}' already has a listener named '${name}'`);
    }
    this.#names.add(name);
    const handle = new Subscription(() => this.#names.delete(name));
    this.all.add(handle);
    this.attachments.do(() => {
      if (handle.closed) return;
      const listener = attach();
      // Each ends the other: `once`, `signal` and a shutdown end the listener from the bus's side.
      handle.add(() => listener.subscription.unsubscribe());
      listener.subscription.add(() => handle.unsubscribe());
      this.firstRuns.do(() => listener.start?.());
    });
    return handle;
  }

  #warnOfHiddenStates({ name, changedFrom, changedTo, everyTransition }: AttributeChangeOptions): void {
    if (everyTransition || [changedFrom as unknown, changedTo].flat().every(isRealValue)) return;
    this.#logger.warn(`'${name}' will never see 'unavailable' or 'unknown' unless it sets everyTransition`);
  }
}
