import type { Store } from '../adapters/sqlite/records.js';
import type { Bus, BusWarning } from '../bus/index.js';
import type { DeadLetters } from '../broker/index.js';
import {
  aBoolean,
  aFunction,
  aName,
  check,
  checkOptions,
  milliseconds,
  withMethod,
  type Rules,
} from '../support/check.js';
import type { DepthSource } from './collect/depth-gauge.js';

/** What the monitor reads. A bus of any event map will do. */
export type WatchedBus = Pick<Bus, 'stats' | 'listeners' | 'running' | 'activity$' | 'scheduler'> & {
  readonly observe: (pattern: '*') => unknown;
};

/** Work that an app has scheduled. It runs as the listener that has its app and name. */
export interface ScheduledJob {
  readonly app: string;
  readonly name: string;
  /** In words, such as `daily at 07:30`. */
  readonly schedule: string;
  /** The IANA zone in which `schedule` is meant, such as `Europe/Berlin`. */
  readonly timeZone?: string;
  /** On the bus's clock, or null if it will not run again. */
  readonly nextTime: number | null;
}

/** How the loading of one app has gone. */
export interface AppState {
  readonly name: string;
  /** Some version of it is running. */
  readonly running: boolean;
  /** Why its latest load or reload failed, if it did. */
  readonly error?: { readonly message: string; readonly time: number };
}

export interface SharedOptions {
  /** Keeps listeners and failures across restarts: see `headgate/sqlite`. The monitor does not close it. */
  store?: Store | undefined;
  /** An outbox whose depth and dead letters to show, such as that of `headgate/postgres`. */
  outbox?: (DepthSource & { readonly deadLetters?: Pick<DeadLetters, 'list'> }) | undefined;
  /** The headgate.toml that set up the bus. Remedies then name its keys, and commands pass it on. */
  configFile?: string | undefined;
  /** Lists the apps' scheduled jobs, such as `() => host.jobs()`. */
  jobs?: (() => readonly ScheduledJob[]) | undefined;
  /** Lists the apps, so that a failed load or reload shows. `headgate run` gives it. */
  apps?: (() => readonly AppState[]) | undefined;
  /** Required of every request for data, as a bearer token. */
  token?: string | undefined;
  /** Host names to answer to, beside those of loopback. */
  allowedHosts?: string[] | undefined;
  /** Shows the event's data beside a failure. The default is false. */
  payloads?: boolean | undefined;
  /** Between samples, frames of the feed and writes to the store. The default is 1,000. */
  intervalMs?: number | undefined;
  /** Hears of a fault in the store. The default is `console.warn`. */
  onWarning?: ((warning: BusWarning) => unknown) | undefined;
}

export interface MonitorOptions extends SharedOptions {
  /** The prefix of the paths that `fetch` is given, such as `/monitor`. */
  basePath?: string | undefined;
}

export interface ServerOptions extends SharedOptions {
  /** The default is 127.0.0.1. Any address but loopback needs a `token`. */
  host?: string | undefined;
  /** The default is 7468. With 0 the system picks a free one. */
  port?: number | undefined;
}

const matches = (pattern: RegExp, value: unknown): boolean =>
  typeof value === 'string' && pattern.test(value);

export const HOST_NAME = /^([\w.-]+|\[[\da-f:]+\])$/i;

/** What a header can carry unchanged. */
export const isToken = (value: unknown): boolean => matches(/^[!-~]+$/, value);

const sharedRules: Rules<SharedOptions> = {
  store: withMethod('what openStore resolves to', 'write'),
  outbox: withMethod('an outbox, or anything else with a depth method', 'depth'),
  configFile: aName,
  jobs: aFunction,
  apps: aFunction,
  // Checked apart, because this check would print it.
  token: ['', () => true],
  allowedHosts: [
    "an array of host names with no scheme or port, such as ['ops.example.com']",
    (value) => Array.isArray(value) && value.every((name) => matches(HOST_NAME, name)),
  ],
  payloads: aBoolean,
  intervalMs: milliseconds(10),
  onWarning: aFunction,
};

export const monitorRules: Rules<MonitorOptions> = {
  ...sharedRules,
  basePath: ["a path such as '/monitor'", (value) => matches(/^(?=\/)(\/[\w.~-]+)*\/?$/, value)],
};

export const serverRules: Rules<ServerOptions> = {
  host: aName,
  port: [
    'a whole number from 0 to 65535',
    (value) => Number.isInteger(value) && (value as number) >= 0 && (value as number) <= 65_535,
  ],
  ...sharedRules,
};

export function checkCall<Options extends SharedOptions>(
  call: string,
  bus: WatchedBus,
  options: Options,
  rules: Rules<Options>,
): void {
  check(call, 'bus', bus, withMethod('a Headgate bus', 'running'));
  checkOptions(call, options, rules);
  if (options.token !== undefined && !isToken(options.token)) {
    throw new TypeError(`${call}: token must be a non-empty string of ASCII, with no spaces`);
  }
}
