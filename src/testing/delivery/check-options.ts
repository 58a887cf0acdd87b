import type { Bus } from '../../bus/bus.js';
import type { AnyEvents, EventInput } from '../../bus/events.js';
import { settingsFrom, type BusOptions } from '../../bus/options.js';
import type { DeadLetter } from '../../broker/wire/letter.js';
import {
  settingsFrom as transportSettingsFrom,
  type Settings,
  type TransportOptions,
} from '../../broker/options.js';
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
import type { RecordedDelivery } from './test-bus.js';

/** A fast-check arbitrary. It is described by its shape, so that these types need no fast-check. */
export interface Arbitrary<T> {
  generate(...args: never[]): { readonly value: T };
}

/** One wait on I/O, which takes its turn when the interleaving says so. The label goes in the timeline. */
export interface Step {
  /** Stands for the wait, in a fake. */
  (label?: string): Promise<void>;
  /** Runs real asynchronous work in its turn, and settles as that does. */
  <T>(work: () => T | PromiseLike<T>): Promise<T>;
  <T>(label: string, work: () => T | PromiseLike<T>): Promise<T>;
}

/** What `setup` gets beside the bus. */
export interface CheckTools {
  readonly step: Step;
  /** The state that `setup` built outlasts a crash. Clear here what a real process would hold in memory. */
  readonly onCrash: (forget: () => void) => void;
}

/** Runs once the bus is idle, with the events that it accepted. It fails by throwing or by returning false. */
export type Check<Events = AnyEvents, Item = EventInput<Events>> = (
  events: Item[],
  run: {
    readonly deliveries: readonly RecordedDelivery<Events>[];
    /** There are none unless the run is over a broker. */
    readonly deadLetters: readonly DeadLetter[];
  },
) => unknown;

/** Trouble to inject. For a count, `true` means 2. */
export interface Faults {
  /** The most events of a run that arrive again with the same `id`, those that handlers publish included. */
  duplicates?: boolean | number;
  /** The most steps of a run that reject. */
  failingSteps?: boolean | number;
  /** Other work takes every slot for a part of the run. */
  saturation?: boolean;
  /**
   * Runs over a broker, which delivers failures again. This is the most times that the connection is lost,
   * after which all that was not acknowledged comes again too.
   */
  redelivery?: boolean | number;
  /** Runs over a broker. This is the most times that the process dies, so that its handlers stop where they are. */
  crashes?: boolean | number;
}

/** The options that a check sets itself. */
const RESERVED = ['maxConcurrentDispatches', 'scheduler', 'transport', 'stallWarningMs'] as const;

export interface CheckDeliveryOptions<Events = AnyEvents, Item = EventInput<Events>> {
  /** The events of one run. They are published in this order, with any `extensions`, and none is awaited. */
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
  bus?: Omit<BusOptions, 'maxConcurrentDispatches' | 'scheduler' | 'transport' | 'stallWarningMs'>;
  /** Options for the memory broker. Giving them runs the check over it, with or without its faults. */
  broker?: Omit<TransportOptions, 'group'>;
  /** How long the real work of a step may take, in real time, before it counts as a hang. The default is 10 s. */
  stepTimeoutMs?: number;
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
  });
  const bus: BusOptions = options.bus ?? {};
  for (const name of RESERVED) {
    check('checkDelivery bus', name, bus[name], ['left to the check', (value) => value === undefined]);
  }
  settingsFrom(bus);
  brokerSettingsOf(options);
}

/** There are none if the check runs in process. */
export function brokerSettingsOf({ broker, faults = {} }: CheckDeliveryOptions): Settings | undefined {
  if (!broker && !faults.redelivery && !faults.crashes) return undefined;
  return transportSettingsFrom('checkDelivery broker', broker ?? {}, {});
}
