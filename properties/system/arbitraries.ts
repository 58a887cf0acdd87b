import fc from 'fast-check';
import type { Mode } from 'headgate';
import {
  hasStage,
  hasStockTimer,
  isLossless,
  type Action,
  type ListenerSpec,
  type StageSpec,
  type System,
} from './system.js';

export const TOPICS = ['a', 'b.x', 'b.y'];

const between = (min: number, max: number) => fc.integer({ min, max });

/** Picks by weight, and shrinks toward the first choice. */
const weighted = <T>(...choices: [number, fc.Arbitrary<T>][]) =>
  fc.oneof({ withCrossShrink: true }, ...choices.map(([weight, arbitrary]) => ({ weight, arbitrary })));

const message = fc.record({ topic: fc.constantFrom(...TOPICS), value: between(0, 3) });

const step = fc.constant<Action>({ do: 'step' });
const sleep = between(0, 5).map((ms): Action => ({ do: 'sleep', ms }));
const publish = fc.record({
  do: fc.constant('publish' as const),
  messages: fc.array(message, { minLength: 1, maxLength: 3 }),
  wait: fc.constantFrom('each', 'each', 'all', 'never'),
  background: fc.constantFrom(false, false, false, true),
});
const fail = fc
  .constantFrom('always', 'first attempt', 'odd value', 'permanently')
  .map((when): Action => ({ do: 'throw', when }));
const change = fc.record({ do: fc.constantFrom('unsubscribe', 'subscribe'), listener: between(0, 4) });
const shutdown = fc.constantFrom(null, 0, 3, 20).map((timeoutMs): Action => ({ do: 'shutdown', timeoutMs }));

const aborted = publish.map((action): Action => ({ ...action, abort: true }));
const resize = between(1, 3).map((slots): Action => ({ do: 'resize', slots }));

const handlerAction = weighted<Action>(
  [16, step],
  [22, publish],
  [5, sleep],
  [5, fail],
  [2, change],
  [2, aborted],
  [1, resize],
  [1, shutdown],
);
const clientAction = weighted<Action>(
  [8, step],
  [20, publish],
  [3, sleep],
  [3, change],
  [2, aborted],
  [2, resize],
  [1, shutdown],
);

const anyMode = fc.constantFrom('parallel', 'parallel', 'queued', 'queued', 'single', 'restart');
const projectScript = fc.array(
  weighted<Action>([6, step], [3, publish], [2, sleep], [1, fc.constant({ do: 'throw', when: 'odd value' })]),
  { maxLength: 2 },
);
const stageOf = <Op extends string>(op: Op) => ({
  op: fc.constant(op),
  nested: fc.constantFrom(false, false, true),
});
const batchStage = fc.record({ ...stageOf('batch'), size: between(1, 3), ms: between(0, 4) });
const gateStage = fc.record({ ...stageOf('gate'), slots: between(1, 2), script: projectScript });
const flattenStage = (mode: fc.Arbitrary<Mode>) =>
  fc.record({ ...stageOf('flatten'), mode, script: projectScript });
const stage = weighted<StageSpec>(
  [4, flattenStage(anyMode)],
  [
    3,
    fc.record({
      ...stageOf('delay'),
      op: fc.constantFrom('delay', 'debounceTime', 'auditTime', 'buffer'),
      ms: between(0, 4),
    }),
  ],
  [4, fc.record({ op: fc.constantFrom('scan', 'twice', 'even value', 'throws on 1') })],
  [3, batchStage],
  [1, fc.record({ ...stageOf('debounce'), ms: between(0, 4), maxWaitMs: fc.constantFrom(0, 3) })],
  [1, fc.record({ ...stageOf('throttle'), ms: between(0, 4), trailing: fc.boolean() })],
  [1, gateStage],
  [1, fc.record({ ...stageOf('mode'), mode: anyMode, script: projectScript })],
);

const limit = fc.oneof(
  fc.record({ concurrency: between(1, 2) }),
  fc.record({ mode: fc.constant('parallel'), key: fc.constant('parity'), keyConcurrency: between(1, 2) }),
  fc.record({ rateLimit: fc.record({ limit: between(1, 2), perMs: between(1, 4) }) }),
  fc.record({
    key: fc.constant('parity'),
    keyRateLimit: fc.record({ limit: between(1, 2), perMs: between(1, 4) }),
  }),
  fc.record({ pauses: between(1, 4) }),
  fc.record({ reservedSlots: between(1, 2) }),
);

/** Each is one option, so a counterexample shrinks to the options that matter. */
const option = fc.oneof(
  { weight: 4, arbitrary: limit },
  { weight: 5, arbitrary: fc.record({ pipe: fc.array(stage, { minLength: 1, maxLength: 3 }) }) },
  fc.constant({ backpressure: 'drop_newest' as const }),
  fc.record({ priority: fc.constantFrom(1, -1, 2) }),
  fc.record({ key: fc.constantFrom('parity', 'parity', 'throws on 2') }),
  fc.record({ where: fc.constantFrom('even value', 'throws on 3') }),
  fc.record({
    mode: fc.constant('queued'),
    maxQueued: between(0, 2),
    overflow: fc.constantFrom('drop_newest', 'drop_oldest'),
  }),
  fc.record({ debounceMs: between(0, 4) }),
  fc.record({ throttleMs: between(0, 4) }),
  fc.record({ timeoutMs: between(1, 6) }),
  fc.record({ retry: fc.record({ attempts: between(1, 3), delayMs: between(0, 3) }) }),
  fc.record({
    reaction: fc.record({
      from: fc.constantFrom('where', 'onError', 'abort', 'abort'),
      action: weighted<Action>(
        [6, publish.map((action) => ({ ...action, wait: 'never' }))],
        [3, change],
        [1, shutdown],
      ),
    }),
  }),
  fc.constantFrom({ heedsSignal: true }, { once: true }, { late: true }, { detached: true }),
);

/** Makes the options fit together. */
function legal(spec: ListenerSpec): ListenerSpec {
  const result = { ...spec };
  if (result.kind === 'stream') {
    result.mode = 'queued';
    delete result.key;
    delete result.retry;
    delete result.pipe;
    delete result.keyRateLimit;
    delete result.concurrency;
    delete result.detached;
  }
  if (result.pipe) {
    // These would act on what comes out of the pipe, which has a filter and a throw of its own.
    delete result.where;
    if (result.key) result.key = 'parity';
    if (result.reaction?.from === 'where') delete result.reaction;
  }
  if (result.mode !== 'parallel') delete result.keyConcurrency;
  if (result.mode !== 'queued' && !(result.concurrency ?? result.keyConcurrency)) {
    delete result.maxQueued;
    delete result.overflow;
  }
  // A retry means nothing to a handler that cannot fail.
  if (result.retry) result.script = [...result.script, { do: 'throw', when: 'first attempt' }];
  if (result.debounceMs !== undefined) delete result.throttleMs;
  return result;
}

const pattern = fc.constantFrom(...TOPICS, 'b.*', '*');
const kind = fc.constantFrom('async', 'async', 'plain', 'plain', 'observable', 'stream');

const anyListener = fc
  .tuple(
    fc.record({
      pattern,
      kind,
      mode: anyMode,
      script: fc.array(handlerAction, { maxLength: 3 }),
    }),
    fc.array(option, { maxLength: 3 }),
  )
  .map(([base, options]) => legal(Object.assign({}, base, ...options)));

/** Loses nothing and never times out, so nothing but lending and the circle test can end a wait. */
const tangledListener = fc
  .tuple(
    fc.record(
      {
        pattern,
        kind,
        mode: fc.constantFrom('queued', 'queued', 'parallel'),
        script: fc.array(weighted<Action>([2, step], [3, publish]), { minLength: 1, maxLength: 3 }),
        key: fc.constant('parity' as const),
      },
      { requiredKeys: ['pattern', 'kind', 'mode', 'script'] },
    ),
    fc.array(
      weighted<object>(
        [4, limit],
        [
          1,
          fc.record({ pipe: fc.tuple(fc.oneof(batchStage, gateStage, flattenStage(fc.constant('queued')))) }),
        ],
      ),
      { maxLength: 2 },
    ),
  )
  .map(([base, options]) => legal(Object.assign({}, base, ...options)));

const slots = between(1, 3);
const maxBackgroundTasks = fc.constantFrom(null, 0, 1, 2, 3);

/** Every feature, mixed. */
const mixedSystem: fc.Arbitrary<System> = fc
  .record({
    slots,
    maxBackgroundTasks,
    maxBacklog: fc.constantFrom(null, null, 1, 2, 4, 8),
    depth: between(0, 3),
    listeners: fc.array(anyListener, { minLength: 1, maxLength: 5 }),
    clients: fc.array(fc.array(clientAction, { minLength: 1, maxLength: 4 }), { minLength: 1, maxLength: 3 }),
  })
  // In so small a backlog, what RxJS keeps under a timer would be let go at once.
  .map((system) => (system.listeners.some(hasStockTimer) ? { ...system, maxBacklog: null } : system));

/** Dense cycles of waits. */
const tangledSystem: fc.Arbitrary<System> = fc.record({
  slots,
  maxBackgroundTasks,
  maxBacklog: fc.constant(null),
  depth: between(1, 4),
  listeners: fc.array(tangledListener, { minLength: 1, maxLength: 4 }),
  clients: fc.array(fc.tuple(publish), { minLength: 1, maxLength: 3 }),
});

export const anySystem = fc.oneof(
  { weight: 3, arbitrary: mixedSystem },
  { weight: 1, arbitrary: tangledSystem },
);

/** With only one listener that reserves, every reserved slot in `running()` is known to be that one's. */
export const withOneReserver = ({ listeners, ...system }: System): System => ({
  ...system,
  listeners: listeners.map(({ reservedSlots, ...spec }, index) =>
    index === 0 && reservedSlots ? { ...spec, reservedSlots } : spec,
  ),
});

/** Its first listener has one or two limits. */
export const limitedSystem = fc
  .tuple(anySystem, fc.array(limit, { minLength: 1, maxLength: 2 }))
  .map(([{ listeners, ...system }, limits]) =>
    withOneReserver({
      ...system,
      listeners: listeners.with(0, legal(Object.assign({}, listeners[0], ...limits))),
    }),
  );

/** For the claims about hangs, half of the systems are of the kind that hangs most easily. */
export const hangProneSystem = fc.oneof(mixedSystem, tangledSystem);

/**
 * A system in which timing cannot change which events there are, so that two runs can be compared.
 * Nothing is refused, removed, aborted or timed out, and only lossless listeners publish.
 */
export const steadySystem = mixedSystem.map((system): System => {
  const steady = (action: Action) =>
    ['step', 'sleep', 'publish', 'throw', 'resize'].includes(action.do) && !('abort' in action);
  return {
    ...system,
    maxBacklog: null,
    depth: Math.min(system.depth, system.listeners.length > 3 ? 1 : 2),
    clients: system.clients.map((script) => script.filter(steady)),
    listeners: system.listeners.map(
      ({ timeoutMs: _timeoutMs, late: _late, reaction: _reaction, ...spec }) => ({
        ...spec,
        // Timing decides what shares a batch, and which of an event's two values runs first.
        ...(hasStage(spec, 'batch', 'buffer', 'twice') && { pipe: [] }),
        script: spec.script
          .filter(steady)
          .filter((action) => action.do !== 'publish' || isLossless(spec))
          // A throw leaves a stream's loop, which removes it.
          .filter((action) => action.do !== 'throw' || spec.kind !== 'stream'),
      }),
    ),
  };
});
