import { aName, checkOptions, isObject, milliseconds, wholeNumber, type Rules } from '../support/check.js';

/** The options that every transport takes. */
export interface TransportOptions {
  /** Every group gets every event, and its processes share them. A bus that only publishes needs none. */
  group?: string | undefined;
  /** Patterns that the group must handle. A matching event that finds no listener waits in the broker. */
  topics?: readonly string[] | undefined;
  /** How many events one listener may have running or waiting to run in this process. The default is 100. */
  prefetch?: number | undefined;
  /**
   * How many retries of one listener may wait in this process, and how many events behind others of their key.
   * The default is 10 times `prefetch`.
   */
  maxHeld?: number | undefined;
  /** How often a message that stays out is stored afresh, on a broker that would take it back. The default is 5 minutes. */
  maxHoldMs?: number | undefined;
  /** How long the group runs without a listener before its lane takes no more events. The default is 10 minutes. */
  absentListenerMs?: number | undefined;
  /** After this many failed runs by one listener, an event becomes a dead letter. The default is 20, or 5 without lanes. */
  maxDeliveries?: number | undefined;
  /** The wait before the first redelivery. It doubles each time, less up to a quarter. The default is 500 ms. */
  redeliveryDelayMs?: number | undefined;
  /** The longest wait before a redelivery. The default is 5 minutes, or 30 s without lanes. */
  maxRedeliveryDelayMs?: number | undefined;
  /** How long an awaited publish waits for the broker. The default is 10 s. */
  sendTimeoutMs?: number | undefined;
  /** How long `start` and the dead-letter commands wait for the broker. The default is 30 s. */
  connectTimeoutMs?: number | undefined;
  /** The largest event, as encoded. The default is 1,000,000. */
  maxEventBytes?: number | undefined;
  /** The CloudEvents `source` of what this bus publishes. The default is `headgate`. */
  source?: string | undefined;
}

export type RetryLimits = Required<
  Pick<TransportOptions, 'maxDeliveries' | 'redeliveryDelayMs' | 'maxRedeliveryDelayMs'>
>;

export interface Settings extends Required<Omit<TransportOptions, 'group'>> {
  group: string | undefined;
  /** There a retry holds up other events, so the defaults give up sooner. */
  withoutLanes: RetryLimits;
}

const rules: Rules<TransportOptions> = {
  group: aName,
  prefetch: [
    'a whole number from 1 to 65535',
    (value) => Number.isInteger(value) && (value as number) >= 1 && (value as number) <= 65_535,
  ],
  topics: ['an array of patterns', (value) => Array.isArray(value) && value.every(aName[1])],
  maxHeld: wholeNumber(0),
  maxHoldMs: milliseconds(0),
  absentListenerMs: milliseconds(0),
  maxDeliveries: wholeNumber(1),
  redeliveryDelayMs: milliseconds(0),
  maxRedeliveryDelayMs: milliseconds(0),
  sendTimeoutMs: milliseconds(1),
  connectTimeoutMs: milliseconds(1),
  maxEventBytes: wholeNumber(1),
  source: aName,
};

/** Checks the shared options and an adapter's own, and fills in the defaults of the shared ones. */
export function settingsFrom<Options extends TransportOptions>(
  call: string,
  options: Options,
  ownRules: Rules<Omit<Options, keyof TransportOptions>>,
): Settings {
  // The value is not shown, since it is likely to be a URL with a password.
  if (!isObject(options)) throw new TypeError(`${call}: options must be an object`);
  checkOptions(call, options, { ...ownRules, ...rules } as Rules<Options>);
  const {
    group,
    topics = [],
    prefetch = 100,
    maxHeld = 10 * prefetch,
    maxHoldMs = 300_000,
    absentListenerMs = 600_000,
    maxDeliveries = 20,
    redeliveryDelayMs = 500,
    maxRedeliveryDelayMs = Math.max(300_000, redeliveryDelayMs),
    sendTimeoutMs = 10_000,
    connectTimeoutMs = 30_000,
    maxEventBytes = 1_000_000,
    source = 'headgate',
  }: TransportOptions = options;
  return {
    group,
    topics: [...topics],
    prefetch,
    maxHeld,
    maxHoldMs,
    absentListenerMs,
    maxDeliveries,
    redeliveryDelayMs,
    maxRedeliveryDelayMs,
    sendTimeoutMs,
    connectTimeoutMs,
    maxEventBytes,
    source,
    withoutLanes: {
      maxDeliveries: options.maxDeliveries ?? 5,
      redeliveryDelayMs,
      maxRedeliveryDelayMs: options.maxRedeliveryDelayMs ?? Math.max(30_000, redeliveryDelayMs),
    },
  };
}

export function groupOf(call: string, { group }: Settings): string {
  if (group === undefined) throw new TypeError(`${call}: the transport needs the option 'group'`);
  return group;
}
