import fc from 'fast-check';
import type { Fault, ListenerPlan, Operator, Run, System, Topic } from './system.js';

const { constantFrom: oneOf, record } = fc;
const sometimes = <T>(value: fc.Arbitrary<T>, otherwise: T, oneIn = 4) =>
  fc.oneof({ arbitrary: fc.constant(otherwise), weight: oneIn - 1 }, { arbitrary: value, weight: 1 });
const windowMs = oneOf(5, 30, 400, 8000);

const operator: fc.Arbitrary<Operator> = fc.oneof(
  record({ name: fc.constant('batch'), size: oneOf(2, 3, 50), ms: windowMs }),
  record({ name: oneOf('debounce', 'throttle', 'trailing'), ms: windowMs }),
  record({ name: oneOf('filter', 'distinct') }),
  record({ name: oneOf('split', 'throws', 'take', 'queued', 'restart', 'gate') }),
  record({ name: oneOf('debounceTime', 'auditTime', 'delay'), ms: oneOf(5, 30, 400) }),
  record({ name: oneOf('concatMap', 'mergeMap', 'switchMap', 'exhaustMap', 'grouped', 'scan') }),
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

type Behaviour = Omit<ListenerPlan, 'change'>;

const anyBehaviour: fc.Arbitrary<Behaviour> = record({
  trouble: fc.constant('none' as const),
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

const plain = (more: { [Name in keyof Behaviour]?: fc.Arbitrary<Behaviour[Name]> }) =>
  record({ pattern: oneOf('*', 'a', 'b'), ...more }).map(
    (given) =>
      ({
        isStream: false,
        pipe: [],
        options: {},
        isKeyed: false,
        runMs: 0,
        runs: ['succeed'],
        trouble: 'none',
        ...given,
      }) as Behaviour,
  );
const failsAtTimes = oneOf<Run[]>(['succeed'], ['fail', 'succeed'], ['succeed', 'succeed', 'fail']);

const healthy = plain({});
const ledger = plain({
  options: oneOf<Options>({ mode: 'queued' }, { mode: 'queued', maxDeliveries: 20 }),
  isKeyed: oneOf(true, true, false),
  pipe: sometimes(oneOf<Operator[]>([{ name: 'scan' }], [{ name: 'distinct' }]), []),
  runMs: oneOf(0, 3, 25),
  runs: failsAtTimes,
  trouble: oneOf('none', 'none', 'outage', 'keyOutage'),
});
const latest = plain({
  options: oneOf<Options>({ debounceMs: 5, maxDeliveries: 20 }, { mode: 'restart', maxDeliveries: 20 }),
  isKeyed: fc.boolean(),
  trouble: fc.constant('outage'),
});
const oneKeyFails = plain({
  pattern: fc.constant('*'),
  options: fc.constant({ mode: 'queued', maxDeliveries: 20 }),
  isKeyed: fc.constant(true),
  trouble: fc.constant('keyOutage'),
});
const slow = plain({
  options: oneOf<Options>({ concurrency: 1 }, {}),
  runMs: oneOf(150, 150, 3),
  trouble: oneOf('none', 'paused', 'outage'),
});

const listener: fc.Arbitrary<ListenerPlan> = fc
  .tuple(
    fc.oneof(anyBehaviour, anyBehaviour, healthy, ledger, ledger, slow, latest),
    sometimes(oneOf('added', 'removed', 'renamed', 'widened'), 'none', 3),
  )
  .map(
    ([plan, change]) => ({ ...plan, change, ...(change === 'widened' && { pattern: 'a' }) }) as ListenerPlan,
  );

/** A deploy adds one above the others, or removes the first. */
const namesakes: fc.Arbitrary<ListenerPlan[]> = fc
  .tuple(
    fc.array(
      plain({
        pattern: fc.constant('*'),
        runs: failsAtTimes,
        options: fc.constant({ maxDeliveries: 20 }),
        trouble: oneOf('none', 'outage'),
      }),
      { minLength: 2, maxLength: 3 },
    ),
    oneOf('added', 'removed'),
  )
  .map(([plans, change]) => plans.map((plan, index) => ({ ...plan, change: index === 0 ? change : 'none' })));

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
const GENTLE = ['shutdown', 'rebalance', 'reload', 'remove', 'deploy', 'deploy'] as const;

const anyMixture: fc.Arbitrary<System> = record({
  processes: fc.integer({ min: 1, max: 3 }),
  listeners: fc.array(listener, { minLength: 1, maxLength: 3 }),
  namesakes: sometimes<ListenerPlan[] | undefined>(namesakes, undefined, 12),
  events: fc.array(
    record({
      topic: oneOf<Topic>('a', 'b'),
      atMs: oneOf(0, 1, 10, 40, 150, 1800),
      key: oneOf('k0', 'k0', 'k1', undefined),
    }),
    {
      minLength: 1,
      maxLength: 12,
      size: 'max',
    },
  ),
  faults: fc.oneof(
    faults('deploy'),
    faults(...GENTLE),
    faults(...GENTLE, 'hurriedShutdown', 'crash', 'crash', 'disconnect', 'disconnect'),
  ),
  poison: sometimes<number | undefined>(fc.nat(3), undefined, 10),
  awayMs: oneOf(1, 60, 1500),
  listsTopics: fc.boolean(),
  transport: record({
    prefetch: oneOf(100, 1, 2, 4),
    maxHeld: oneOf(1000, 0, 2),
    maxDeliveries: oneOf(3, 1, 2),
  }),
  bus: record({ maxConcurrentDispatches: oneOf(100, 1, 2), maxBacklog: oneOf(1000, 4) }),
  broker: record({
    latencies: fc.array(oneOf(0, 0, 1, 4), { minLength: 1, maxLength: 5 }),
    lanes: oneOf('claims', 'claims', 'claims', 'follows', 'none'),
    releases: oneOf(true, false),
  }),
}).map(({ namesakes: unnamed, ...system }): System => {
  const hasLanes = system.broker.lanes !== 'none';
  if (hasLanes && unnamed) {
    const faults = system.faults.filter(({ kind }) => kind !== 'reload' && kind !== 'remove');
    return { ...system, listeners: unnamed, areNamesakes: true, faults, poison: undefined };
  }
  // Without lanes, no process knows of another's listeners.
  const listeners = hasLanes
    ? system.listeners
    : system.listeners.map((plan) => ({ ...plan, change: 'none' as const }));
  return { ...system, listeners, areNamesakes: false };
});

/** Nothing befalls the processes, and a healthy listener or key stands beside one that is full. */
const crowded = fc
  .tuple(anyMixture, fc.oneof(slow, oneKeyFails), healthy, oneOf('claims', 'claims', 'follows'), oneOf(1, 2))
  .map(([system, full, other, lanes, prefetch]): System => ({
    ...system,
    listeners: [full, other].map((plan) => ({ ...plan, change: 'none' })),
    areNamesakes: false,
    faults: [],
    poison: undefined,
    transport: { ...system.transport, prefetch, maxHeld: 1000 },
    bus: { maxConcurrentDispatches: 100, maxBacklog: 1000 },
    broker: { ...system.broker, lanes },
  }));

/** Connections are lost under a ledger's handlers. */
const cutOff = fc.tuple(anyMixture, ledger, faults('disconnect')).map(([system, plan, cuts]): System => ({
  ...system,
  listeners: [{ ...plan, pattern: '*', runMs: 25, change: 'none' }],
  areNamesakes: false,
  faults: cuts,
}));

/** Two lists of namesakes run side by side for good, with little room. */
const halfDeployed = fc.tuple(anyMixture, namesakes, fc.nat(20)).map(([system, listeners, step]): System => ({
  ...system,
  processes: 2,
  listeners,
  areNamesakes: true,
  faults: [{ kind: 'deploy', step, process: 0, listener: 0 }],
  poison: undefined,
  transport: { ...system.transport, prefetch: 1 },
  broker: { ...system.broker, lanes: system.broker.lanes === 'none' ? 'claims' : system.broker.lanes },
}));

/** The last three are states that chance alone seldom reaches. */
export const anySystem = fc.oneof(
  { arbitrary: anyMixture, weight: 16 },
  { arbitrary: crowded, weight: 2 },
  { arbitrary: cutOff, weight: 1 },
  { arbitrary: halfDeployed, weight: 1 },
);
