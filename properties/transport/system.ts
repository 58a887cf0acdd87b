import fc from 'fast-check';
import type { ListenerOptions } from 'headgate';

export type Topic = 'a' | 'b' | 'reply';

export type Operator =
  | { name: 'batch'; size: number; ms: number }
  | { name: 'debounce' | 'throttle' | 'trailing'; ms: number }
  | { name: 'filter' | 'distinct' | 'split' | 'throws' | 'take' | 'queued' | 'restart' | 'gate' };

/** What a handler does on one run. `permanent` and `hang` are failures too. */
export type Run = 'succeed' | 'fail' | 'permanent' | 'hang' | 'publish';

export interface ListenerPlan {
  pattern: 'a' | 'b' | '*';
  /** A stream has no pipe, and leaves its loop where a handler would fail. */
  isStream: boolean;
  pipe: Operator[];
  options: Omit<ListenerOptions, 'where' | 'key' | 'signal' | 'onError'>;
  isKeyed: boolean;
  runMs: number;
  /** Taken in turn, by the event's number and how often it has run. */
  runs: Run[];
}

export interface Fault {
  kind: 'crash' | 'disconnect' | 'shutdown' | 'hurriedShutdown' | 'rebalance' | 'reload' | 'remove';
  /** It strikes within this step. Every call to the broker, its answer, and a handler's start and end is one. */
  step: number;
  process: number;
  listener: number;
}

/** One group: its processes, which all have the same listeners, and what befalls them. */
export interface System {
  processes: number;
  listeners: ListenerPlan[];
  events: { topic: Topic; atMs: number }[];
  faults: Fault[];
  /** The event whose handlers kill their process. */
  poison: number | undefined;
  /** How long a process or a listener stays away. */
  awayMs: number;
  /** The transport's `topics` lists the listeners' patterns. */
  listsTopics: boolean;
  transport: {
    prefetch: number;
    maxHeld: number;
    maxHoldMs: number;
    maxDeliveries: number;
  };
  bus: { maxConcurrentDispatches: number; maxBacklog: number };
  broker: {
    /** Taken in turn, for each way of each call. */
    latencies: number[];
    postpone: 'works' | 'flaky' | 'absent';
    releases: boolean;
    acksInOrder: boolean;
  };
}

const { constantFrom: oneOf, record } = fc;
const sometimes = <T>(value: fc.Arbitrary<T>, otherwise: T, oneIn = 4) =>
  fc.oneof({ arbitrary: fc.constant(otherwise), weight: oneIn - 1 }, { arbitrary: value, weight: 1 });
const windowMs = oneOf(5, 30, 400, 8000);

const operator: fc.Arbitrary<Operator> = fc.oneof(
  record({ name: fc.constant('batch'), size: oneOf(2, 3, 50), ms: windowMs }),
  record({ name: oneOf('debounce', 'throttle', 'trailing'), ms: windowMs }),
  record({ name: oneOf('filter', 'distinct') }),
  record({ name: oneOf('split', 'throws', 'take', 'queued', 'restart', 'gate') }),
);

type Options = ListenerPlan['options'];
const option = (...choices: Options[]) => sometimes(oneOf(...choices), {}, 3);
const admission = option(
  { debounceMs: 20 },
  { debounceMs: 8000 },
  { throttleMs: 20 },
  { throttleMs: 8000 },
  { backpressure: 'drop_newest' },
  { once: true },
);
const overlap = option(
  { mode: 'queued' },
  { mode: 'queued', maxQueued: 1 },
  { mode: 'queued', maxQueued: 0 },
  { mode: 'single' },
  { mode: 'restart' },
  { concurrency: 2 },
  { rateLimit: { limit: 1, perMs: 15 } },
);
const retry = option({ retry: { attempts: 2, delayMs: 10 } });

const listener: fc.Arbitrary<ListenerPlan> = record({
  pattern: oneOf('*', 'a', 'b'),
  isStream: sometimes(fc.constant(true), false, 5),
  pipe: sometimes(fc.array(operator, { minLength: 1, maxLength: 3 }), [], 2),
  options: fc.tuple(admission, overlap, retry),
  isKeyed: fc.boolean(),
  runMs: oneOf(0, 3, 25),
  runs: fc.array(sometimes(oneOf<Run>('fail', 'fail', 'permanent', 'hang', 'publish'), 'succeed', 2), {
    minLength: 1,
    maxLength: 4,
  }),
}).map(({ options, ...plan }) =>
  plan.isStream
    ? { ...plan, pipe: [], isKeyed: false, options: options[0] }
    : { ...plan, options: Object.assign({}, ...options) as Options },
);

const faults = (...kinds: Fault['kind'][]) =>
  fc.array(
    record({
      kind: oneOf(...kinds),
      step: fc.oneof(fc.nat(40), fc.nat(150)),
      process: fc.nat(2),
      listener: fc.nat(2),
    }),
    {
      maxLength: 6,
    },
  );
const GENTLE = ['shutdown', 'rebalance', 'reload', 'remove'] as const;

export const anySystem: fc.Arbitrary<System> = record({
  processes: fc.integer({ min: 1, max: 3 }),
  listeners: fc.array(listener, { minLength: 1, maxLength: 3 }),
  events: fc.array(record({ topic: oneOf<Topic>('a', 'b'), atMs: oneOf(0, 1, 10, 40, 150) }), {
    minLength: 1,
    maxLength: 10,
  }),
  faults: fc.oneof(
    faults(...GENTLE),
    faults(...GENTLE, 'hurriedShutdown', 'crash', 'crash', 'disconnect', 'disconnect'),
  ),
  poison: sometimes<number | undefined>(fc.nat(3), undefined, 10),
  awayMs: oneOf(1, 60, 1500),
  listsTopics: fc.boolean(),
  transport: record({
    prefetch: oneOf(100, 1, 2, 4),
    maxHeld: oneOf(1000, 0, 2),
    maxHoldMs: oneOf(300_000, 10),
    maxDeliveries: oneOf(3, 1, 2),
  }),
  bus: record({ maxConcurrentDispatches: oneOf(100, 1, 2), maxBacklog: oneOf(1000, 4) }),
  broker: record({
    latencies: fc.array(oneOf(0, 0, 1, 4), { minLength: 1, maxLength: 5 }),
    postpone: oneOf('works', 'works', 'works', 'flaky', 'absent'),
    releases: oneOf(true, false),
    acksInOrder: oneOf(false, true),
  }),
});

export const matches = ({ pattern }: ListenerPlan, topic: string) => pattern === '*' || pattern === topic;

export const pipes = ({ pipe }: ListenerPlan, ...names: Operator['name'][]) =>
  pipe.some(({ name }) => names.includes(name));

/** It ends by itself, so no event is sure to reach it. */
export const isShortLived = (plan: ListenerPlan) => !!plan.options.once || pipes(plan, 'take');

export const hasWindow = (plan: ListenerPlan) =>
  plan.options.debounceMs !== undefined || pipes(plan, 'debounce', 'trailing');

export const restarts = (plan: ListenerPlan) => plan.options.mode === 'restart' || pipes(plan, 'restart');

/** The events that the `filter` operator lets through. */
export const passesFilter = (event: number) => event % 3 !== 1;
