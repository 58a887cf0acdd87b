import { settingsFrom as transportSettingsFrom, type Settings } from '../../broker/options.js';
import { settingsFrom, type BusOptions } from '../../bus/options.js';
import {
  aBoolean,
  aFunction,
  anObject,
  check,
  checkOptions,
  milliseconds,
  wholeNumber,
  withMethod,
  type Rule,
} from '../../support/check.js';
import { hasAsyncContext } from '../rxjs-clock.js';
import type { CheckDeliveryOptions } from './options.js';

/** The options that a check sets itself. */
const RESERVED = ['maxConcurrentDispatches', 'scheduler', 'transport', 'stallWarningMs'] as const;

const [, isPositive] = wholeNumber(1);
const [, isCount] = wholeNumber(0);
const aCount: Rule = [
  'true, false or a whole number',
  (value) => typeof value === 'boolean' || isCount(value),
];

export function checkCheckOptions(options: CheckDeliveryOptions): void {
  const anArbitrary = withMethod('a fast-check arbitrary of { topic, data }[]', 'generate');
  checkOptions('checkDelivery', options, {
    events: anArbitrary,
    setup: aFunction,
    workers: wholeNumber(1),
    nextSetup: aFunction,
    faults: anObject,
    slots: [
      'a non-empty array of whole numbers, each 1 or more',
      (value) => Array.isArray(value) && value.length > 0 && value.every(isPositive),
    ],
    runs: wholeNumber(1),
    seed: ['a whole number', Number.isSafeInteger],
    bus: anObject,
    broker: anObject,
    stepTimeoutMs: milliseconds(1),
  });
  check('checkDelivery', 'events', options.events, anArbitrary);
  check('checkDelivery', 'setup', options.setup, aFunction);
  checkOptions('checkDelivery faults', options.faults ?? {}, {
    duplicates: aCount,
    failingSteps: aCount,
    saturation: aBoolean,
    redelivery: aCount,
    crashes: aCount,
    lostReplies: aCount,
    restarts: aCount,
  });
  checkWorkers(options);
  const bus: BusOptions = options.bus ?? {};
  for (const name of RESERVED) {
    check('checkDelivery bus', name, bus[name], ['left to the check', (value) => value === undefined]);
  }
  settingsFrom(bus);
  brokerSettingsOf(options);
}

function checkWorkers({ workers, nextSetup, faults }: CheckDeliveryOptions): void {
  if (nextSetup && !faults?.restarts) {
    throw new TypeError('checkDelivery: nextSetup needs faults.restarts, since a worker comes back as it');
  }
  if (faults?.restarts && !workers) {
    throw new TypeError(
      'checkDelivery: faults.restarts needs workers, 1 or more. setup then runs at each start, ' +
        'so make what must outlast a process with shared()',
    );
  }
  if (workers && !hasAsyncContext()) {
    throw new TypeError(
      'checkDelivery: workers needs AsyncLocalStorage, to tell whose code is running. Use Node',
    );
  }
}

/** There are none if the check runs in process. */
export function brokerSettingsOf({
  broker,
  workers,
  faults = {},
}: CheckDeliveryOptions): Settings | undefined {
  if (!broker && !workers && !faults.redelivery && !faults.crashes) return undefined;
  return transportSettingsFrom('checkDelivery broker', broker ?? {}, {});
}
