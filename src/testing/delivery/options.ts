import type { TransportOptions } from '../../broker/options.js';
import type { DeadLetter } from '../../broker/wire/letter.js';
import type { Bus } from '../../bus/bus.js';
import type { AnyEvents, EventInput } from '../../bus/events.js';
import type { BusOptions } from '../../bus/options.js';
import type { RecordedDelivery } from '../test-bus.js';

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

/** Adds a rule that must hold after every move, for the rest of the run. It fails by throwing or by returning false. */
export interface Invariant {
  (holds: () => unknown): void;
  (label: string, holds: () => unknown): void;
}

/** What `setup` gets beside the bus. */
export interface CheckTools {
  readonly step: Step;
  readonly invariant: Invariant;
  /**
   * State that all workers have in common and that outlasts them, like a database. The first call with a name makes
   * it, and the later ones of the run get the same value.
   */
  readonly shared: <T>(name: string, create: () => T) => T;
  /** Which worker this is, from 1. */
  readonly worker: number;
  /**
   * Adds a callback for when this process crashes. Without `workers`, the state that `setup` built outlasts a crash,
   * so clear here what a real process would hold in memory.
   */
  readonly onCrash: (forget: () => void) => void;
}

/** Runs once the bus is idle, with the events that it accepted. It fails by throwing or by returning false. */
export type Check<Events = AnyEvents, Item = EventInput<Events>> = (
  events: Item[],
  run: {
    /** Those of every worker. */
    readonly deliveries: readonly (RecordedDelivery<Events> & { worker: number })[];
    /** There are none unless the run is over a broker. */
    readonly deadLetters: readonly DeadLetter[];
  },
) => unknown;

/** Builds fresh state on a fresh bus. It may return a check. */
export type Setup<Events = AnyEvents, Item = EventInput<Events>> = (
  bus: Bus<Events>,
  tools: CheckTools,
) => Check<Events, Item> | void | Promise<Check<Events, Item> | void>;

/** Trouble to inject. For a count, `true` means 2. */
export interface Faults {
  /** The most events of a run that arrive again with the same `id`, those that handlers publish included. */
  duplicates?: boolean | number | undefined;
  /** The most steps of a run that reject, and skip their work. */
  failingSteps?: boolean | number | undefined;
  /** The most steps of a run that do their work, and then reject. */
  lostReplies?: boolean | number | undefined;
  /** Other work takes every slot for a part of the run. */
  saturation?: boolean | undefined;
  /**
   * Runs over a broker, which delivers failures again. This is the most times that the connection is lost,
   * after which all that was not acknowledged comes again too.
   */
  redelivery?: boolean | number | undefined;
  /** Runs over a broker. This is the most times that a process dies, so that its handlers stop where they are. */
  crashes?: boolean | number | undefined;
  /** Needs `workers`. This is the most times that a worker shuts down in good order, and comes back. */
  restarts?: boolean | number | undefined;
}

export interface CheckDeliveryOptions<Events = AnyEvents, Item = EventInput<Events>> {
  /** The events of one run. They are published in this order, with any `key` and `extensions`, and none is awaited. */
  events: Arbitrary<readonly Item[]>;
  /** It is called once for each run. With `workers`, it is called each time that a worker starts. */
  setup: Setup<Events, Item>;
  /** How many processes of one group share the events, over the memory broker. */
  workers?: number | undefined;
  /** Makes `faults.restarts` a rolling deploy: a worker comes back as this, and by the end of a run each has. */
  nextSetup?: Setup<Events, Item> | undefined;
  faults?: Faults | undefined;
  /** The slot limits to try. The default is `[1, 2, 3, 50]`. */
  slots?: readonly number[] | undefined;
  /** The default is fast-check's global `numRuns`, or else 200. */
  runs?: number | undefined;
  /** Repeats an earlier check. The default is fast-check's global `seed`, or else a random one. */
  seed?: number | undefined;
  /** Options for each bus. `handlerTimeoutMs` defaults to null, so that a timeout cannot hide a hang. */
  bus?:
    Omit<BusOptions, 'maxConcurrentDispatches' | 'scheduler' | 'transport' | 'stallWarningMs'> | undefined;
  /** Options for the memory broker. Giving them runs the check over it, with or without its faults. */
  broker?: Omit<TransportOptions, 'group'> | undefined;
  /** How long the real work of a step may take, in real time, before it counts as a hang. The default is 10 s. */
  stepTimeoutMs?: number | undefined;
}
