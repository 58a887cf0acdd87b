import { aBoolean, check, checkOptions, isObject, milliseconds, type Rule } from '../../support/check.js';
import type { EntityState } from './state.js';

export interface ServiceCallOptions {
  /** As Home Assistant spells it: `{ entity_id, device_id, area_id, floor_id, label_id }`. */
  target?: Record<string, string | string[]>;
  /** Asks for the service's response, which the call then resolves to. */
  returnResponse?: boolean;
  /** Replaces the connection's `callTimeoutMs` for this call. */
  timeoutMs?: number;
}

/** What apps see of a home, be it a server, a simulation or a recording. */
export interface Home {
  /** The latest known state, from a cache. It may be newer than the event that is being handled. */
  readonly getState: (entityId: string) => EntityState | undefined;
  readonly getStates: () => EntityState[];
  /** Resolves when the home has carried the call out. */
  readonly callService: (
    domain: string,
    service: string,
    data?: Record<string, unknown>,
    options?: ServiceCallOptions,
  ) => Promise<unknown>;
}

/** A service call that was written down rather than made. */
export interface ServiceCall {
  readonly domain: string;
  readonly service: string;
  readonly data: Record<string, unknown>;
  readonly target?: Record<string, string | string[]>;
  /** On the bus's clock, in milliseconds since 1970. */
  readonly time: number;
}

type CallArguments = Parameters<Home['callService']>;

export const aTable: Rule = ['an object', (value) => isObject(value) && !Array.isArray(value)];

const aWord = (example: string): Rule => [
  `a name without dots or spaces, such as '${example}'`,
  (value) => typeof value === 'string' && /^[^.\s]+$/.test(value),
];

export function checkServiceCall(...[domain, service, data = {}, options = {}]: CallArguments): void {
  check('callService', 'domain', domain, aWord('light'));
  check('callService', 'service', service, aWord('turn_on'));
  check('callService', 'data', data, aTable);
  checkOptions('callService', options, {
    target: aTable,
    returnResponse: aBoolean,
    timeoutMs: milliseconds(1),
  });
}

/** Checks a call, and copies it as it would be sent. */
export function noteServiceCall(time: number, ...call: CallArguments): ServiceCall {
  checkServiceCall(...call);
  const [domain, service, data = {}, { target } = {}] = call;
  return JSON.parse(JSON.stringify({ time, domain, service, data, target })) as ServiceCall;
}
