import { filter, map, type Subscription } from 'rxjs';
import type { Flow, Handler, ListenerOptions } from '../bus/index.js';
import { createFlow } from '../bus/flow/flow.js';
import { patternsFrom } from '../bus/options.js';
import { aName, check, isObject, milliseconds } from '../support/check.js';
import type { Agenda } from './agenda.js';
import type { AppBus, AttributeChangeOptions, Entities, JobOptions } from './app-bus.js';
import type { AppListeners } from './listeners/app-listeners.js';
import { ChangeListener, type ChangeRegistration } from './listeners/change-listener.js';
import { ChangeRule } from './listeners/change-rule.js';
import {
  aGrace,
  anOffset,
  aServicePattern,
  attributeChangeRules,
  checkChangeRegistration,
  checkPublishAt,
  checkRegistration,
  entityPatternsFrom,
  stateChangeRules,
} from './check-registration.js';
import { copyAsSent } from './home/home.js';
import {
  CALL_SERVICE,
  isRealValue,
  STATE_CHANGED,
  type ServiceCallRecord,
  type StateChangeRecord,
} from './home/state.js';
import type { AppJobs } from './jobs/app-jobs.js';
import { cronCalendar, dailyCalendar, sunCalendar } from './jobs/calendars.js';
import { repeats, type Schedule } from './jobs/schedule.js';
import type { Surroundings } from './surroundings.js';

interface Parts {
  readonly agenda: Agenda;
  readonly surroundings: Surroundings;
  readonly listeners: AppListeners;
  readonly jobs: AppJobs;
}

/** A handler and its options, as the user gave them. */
interface Given<Options = { name: string }> {
  readonly handler: unknown;
  readonly options: Options;
}

/** The default `key`. What concerns no entity shares one, as does whatever else a flow makes of an event. */
function entityKey(value: unknown): unknown {
  if (!isObject(value) || typeof value.topic !== 'string') return undefined;
  if (value.topic.startsWith(STATE_CHANGED)) return value.topic;
  if (!value.topic.startsWith(CALL_SERVICE)) return undefined;
  return (value.data as Partial<ServiceCallRecord> | undefined)?.entityIds?.toSorted().join();
}

export function createAppBus({ agenda, surroundings, listeners, jobs }: Parts): AppBus {
  const { app, logger } = agenda;
  const { bus, place, onEntityNamed } = surroundings;

  function listen(call: string, flow: Flow<unknown>, given: Given, start?: () => void): Subscription {
    checkRegistration(call, given);
    const { key = entityKey, ...rest } = given.options as ListenerOptions<unknown>;
    return listeners.add(call, given.options.name, () => ({
      subscription: flow.listen(given.handler as () => unknown, { ...rest, key, app }),
      start,
    }));
  }

  /** The same flow, whose listener belongs to the app. */
  const ownFlow = (source: Flow<unknown>, start?: () => void): Flow<unknown> =>
    createFlow((operators, handler, options, call) => {
      const flow = operators.reduce((before, operator) => before.pipe(operator), source);
      return listen(call, flow, { handler, options: options as { name: string } }, start);
    });

  /** Tells of the entities that topic patterns name, so that a misspelt one can be warned of. */
  const noteEntities = (patterns: readonly string[]) => (): void => {
    for (const pattern of patterns.filter((each) => each.startsWith(STATE_CHANGED)))
      onEntityNamed?.({ app, pattern: pattern.slice(STATE_CHANGED.length), use: 'listen' });
  };

  function onChange(call: string, entities: Entities, given: Given, attribute?: string): Subscription {
    const entityPatterns = entityPatternsFrom(call, entities);
    checkChangeRegistration(call, given, attribute ? attributeChangeRules : stateChangeRules);
    const options = { ...(given.options as AttributeChangeOptions), app };
    const { name, changedFrom, changedTo, everyTransition } = options;
    if (!attribute && !everyTransition && ![changedFrom as unknown, changedTo].flat().every(isRealValue)) {
      logger.warn(`'${name}' will never see 'unavailable' or 'unknown' unless it sets everyTransition`);
    }
    const registration = { entityPatterns, attribute, handler: given.handler, options } as ChangeRegistration;
    return listeners.add(call, name, () => new ChangeListener(surroundings, registration, agenda));
  }

  function addJob(call: string, schedule: Schedule, given: Given<JobOptions>): Subscription {
    checkRegistration(call, given, repeats(schedule) ? { graceMs: aGrace } : {});
    return jobs.add(call, schedule, given.handler as Handler, given.options);
  }

  return {
    onStateChange: (entities, handler, options) => onChange('onStateChange', entities, { handler, options }),
    onAttributeChange(entities, attribute, handler, options) {
      check('onAttributeChange', 'attribute', attribute, aName);
      return onChange('onAttributeChange', entities, { handler, options }, attribute);
    },
    onCallService(pattern, handler, options) {
      check('onCallService', 'the pattern', pattern, aServicePattern);
      return listen('onCallService', bus.from(CALL_SERVICE + pattern), { handler, options });
    },
    on(topic, handler, options) {
      const patterns = patternsFrom('on', topic);
      return listen('on', bus.from(patterns), { handler, options }, noteEntities(patterns));
    },

    from: (pattern) => ownFlow(bus.from(pattern), noteEntities([pattern].flat())) as never,
    states(entities) {
      const topics = entityPatternsFrom('states', entities).map((pattern) => STATE_CHANGED + pattern);
      const rule = new ChangeRule(undefined, {});
      const changes = bus.from(topics).pipe(
        filter(({ data }) => isObject(data) && rule.changed(data as unknown as StateChangeRecord)),
        map((event) => rule.show(event)),
      );
      return ownFlow(changes, noteEntities(topics)) as never;
    },

    runIn(ms, handler, options) {
      check('runIn', 'the delay', ms, milliseconds(0));
      return addJob('runIn', { words: `once, after ${ms} ms`, delayMs: ms }, { handler, options });
    },
    runEvery(ms, handler, options) {
      check('runEvery', 'the interval', ms, milliseconds(1));
      return addJob('runEvery', { words: `every ${ms} ms`, everyMs: ms }, { handler, options });
    },
    runDaily(time, handler, options) {
      const schedule = { calendar: dailyCalendar(time, place), words: `daily at ${time}` };
      return addJob('runDaily', schedule, { handler, options });
    },
    runCron(expression, handler, options) {
      const schedule = { calendar: cronCalendar(expression, place), words: `cron ${expression}` };
      return addJob('runCron', schedule, { handler, options });
    },
    runAtSun(event, handler, given) {
      checkRegistration('runAtSun', { handler, options: given }, { offsetMs: anOffset, graceMs: aGrace });
      const { offsetMs = 0, ...options } = given;
      const words = offsetMs ? `${Math.abs(offsetMs)} ms ${offsetMs < 0 ? 'before' : 'after'}` : 'at';
      const schedule = { calendar: sunCalendar(event, offsetMs, place), words: `${words} ${event}` };
      return jobs.add('runAtSun', schedule, handler as Handler, options);
    },

    async publishAt(date, topic, data, options) {
      checkPublishAt(date, topic, data, options);
      const timer = copyAsSent({ time: date.getTime(), topic, data, id: crypto.randomUUID() });
      return jobs.publishAt(options.name, timer);
    },
    async cancel(name) {
      check('cancel', 'name', name, aName);
      return jobs.cancel(name);
    },

    publish: bus.publish,
    scheduler: bus.scheduler,
  };
}
