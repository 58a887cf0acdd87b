import type { Observable } from 'rxjs';
import {
  aBoolean,
  aName,
  check,
  checkOptions,
  isObject,
  milliseconds,
  type Rule,
} from '../../support/check.js';
import type { HomeLocation } from './location.js';
import type { Context, EntityState } from './state.js';

export interface ServiceCallOptions {
  /** As Home Assistant spells it: `{ entity_id, device_id, area_id, floor_id, label_id }`. */
  target?: Record<string, string | string[]> | undefined;
  /** Asks for the service's response, which the call then resolves to. */
  returnResponse?: boolean | undefined;
  /** Makes the call resolve to `{ context, response }`. A state that it changes within 5 s has that context. */
  returnContext?: boolean | undefined;
  /** Replaces the connection's `callTimeoutMs` for this call. */
  timeoutMs?: number | undefined;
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

export interface CallResult {
  readonly context: Context;
  /** Only with `returnResponse`. */
  readonly response?: unknown;
}

/** A message of Home Assistant's websocket API, without its `id`. */
export interface Command {
  readonly type: string;
  readonly [key: string]: unknown;
}

/** What a home may have beyond `Home`. An app that uses one that its home lacks gets an error. */
export interface HomeFeatures {
  readonly fireEvent: (type: string, data?: Record<string, unknown>) => Promise<{ context: Context }>;
  readonly setState: (
    entityId: string,
    state: string | number,
    attributes?: Record<string, unknown>,
  ) => unknown;
  readonly send: (command: Command) => Promise<unknown>;
  /** The events of a subscription command, through outages, until it is unsubscribed. */
  readonly subscribe: (command: Command) => Observable<unknown>;
  readonly getLocation: () => HomeLocation;
  /** Resolves once the cached states are known to be current. Returns nothing if they are already. */
  readonly whenSynced: () => Promise<void> | undefined;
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
    returnContext: aBoolean,
    timeoutMs: milliseconds(1),
  });
}

export function checkEvent(type: string, data: Record<string, unknown> = {}): void {
  check('fireEvent', 'type', type, aName);
  check('fireEvent', 'data', data, aTable);
}

export function checkState(entityId: string, state: string | number, attributes: object = {}): void {
  check('setState', 'entityId', entityId, [
    "'domain.name', such as 'light.kitchen'",
    (value) => typeof value === 'string' && /^\w+\.\w+$/.test(value),
  ]);
  check('setState', `the state of ${entityId}`, state, [
    'a string or a number',
    (value) => typeof value === 'string' || Number.isFinite(value),
  ]);
  check('setState', 'attributes', attributes, aTable);
}

export function checkCommand(call: 'send' | 'subscribe', command: Command): void {
  check(call, 'the command', command, aTable);
  check(call, 'type', command.type, aName);
  if (call === 'send' && /^render_template$|(^|\/)subscribe(_|$)/.test(command.type)) {
    throw new TypeError(`send: ${command.type} answers with events, not with a result. Use subscribe`);
  }
}

/** What a call resolves to. */
export function callOutcome(options: ServiceCallOptions, result: CallResult): unknown {
  const response = options.returnResponse ? (result.response ?? undefined) : undefined;
  if (!options.returnContext) return response;
  return { context: result.context, ...(response !== undefined && { response }) };
}

export const copyAsSent = <Value extends object>(value: Value): Value =>
  JSON.parse(JSON.stringify(value)) as Value;

/** Checks a call, and copies it as it would be sent. */
export function noteServiceCall(time: number, ...call: CallArguments): ServiceCall {
  checkServiceCall(...call);
  const [domain, service, data = {}, { target } = {}] = call;
  return copyAsSent({ time, domain, service, data, target });
}
