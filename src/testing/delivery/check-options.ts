import type { Bus } from '../../bus/bus.js';
import type { AnyEvents, EventInput } from '../../bus/events.js';
import { settingsFrom, type BusOptions } from '../../bus/options.js';
import {
  aBoolean,
  aFunction,
  anObject,
  check,
  checkOptions,
  wholeNumber,
  withMethod,
  type Rule,
} from '../../support/check.js';
import type { RecordedDelivery } from './test-bus.js';

/** A fast-check arbitrary. It is described by its shape, so that these types need no fast-check. */
interface Arbitrary<T> {
  generate(...args: never[]): { readonly value: T };
}

/** What `setup` gets beside the bus. */
export interface CheckTools {
  /** Stands for one wait on I/O. It ends when the interleaving says so. The label goes in the timeline. */
  readonly step: (label?: string) => Promise<void>;
}

/** Runs once the bus is idle, with the events that it accepted. It fails by throwing or by returning false. */
export type Check<Events = AnyEvents, Item = EventInput<Events>> = (
  events: Item[],
  run: { readonly deliveries: readonly RecordedDelivery<Events>[] },
) => unknown;

/** Trouble to inject. For a count, `true` means 2. */
export interface Faults {
  /** The most events of a run that arrive again, with the same `id`, as they can from a broker. */
  duplicates?: boolean | number;
  /** The most steps of a run that reject. */
  failingSteps?: boolean | number;
  /** Other work takes every slot for a part of the run. */
  saturation?: boolean;
}

/** The options that a check sets itself. */
const RESERVED = [
  'maxConcurrentDispatches',
  'scheduler',
  'transport',
  'interceptor',
  'stallWarningMs',
] as const;

export interface CheckDeliveryOptions<Events = AnyEvents, Item = EventInput<Events>> {
  /** The events of one run. They are published in this order, and none is awaited. */
  events: Arbitrary<readonly Item[]>;
  /** Builds fresh state on a fresh bus, for each run. It may return a check. */
  setup: (
    bus: Bus<Events>,
    tools: CheckTools,
  ) => Check<Events, Item> | void | Promise<Check<Events, Item> | void>;
  faults?: Faults;
  /** The slot limits to try. The default is `[1, 2, 3, 50]`. */
  slots?: readonly number[];
  /** The default is fast-check's global `numRuns`, or else 200. */
  runs?: number;
  /** Repeats an earlier check. The default is fast-check's global `seed`, or else a random one. */
  seed?: number;
  /** Options for each bus. `handlerTimeoutMs` defaults to null, so that a timeout cannot hide a hang. */
  bus?: Omit<BusOptions, (typeof RESERVED)[number]>;
}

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
    faults: anObject,
    slots: [
      'a non-empty array of whole numbers, each 1 or more',
      (value) => Array.isArray(value) && value.length > 0 && value.every(isPositive),
    ],
    runs: wholeNumber(1),
    seed: ['a whole number', Number.isSafeInteger],
    bus: anObject,
  });
  check('checkDelivery', 'events', options.events, anArbitrary);
  check('checkDelivery', 'setup', options.setup, aFunction);
  checkOptions('checkDelivery faults', options.faults ?? {}, {
    duplicates: aCount,
    failingSteps: aCount,
    saturation: aBoolean,
  });
  const bus: BusOptions = options.bus ?? {};
  for (const name of RESERVED) {
    check('checkDelivery bus', name, bus[name], ['left to the check', (value) => value === undefined]);
  }
  settingsFrom(bus);
}
