import fc from 'fast-check';
import { createMonitor, type FlowStage, type ListenerReport } from 'headgate/monitor';
import { batch, createSemaphore, debounce, gate, mode, throttle } from 'headgate/operators';
import * as rx from 'rxjs';
import { expect } from 'vitest';
import { pipeBands, stepBands } from '../../src/monitor/ui/handlers/stages.js';
import { rig } from '../support/core.js';

const few = fc.integer({ min: 1, max: 3 });
const ms = fc.constantFrom(5, 20, 60);
const maybe = <T>(value: fc.Arbitrary<T>) => fc.option(value, { nil: undefined, freq: 2 });
const rarely = <T>(value: fc.Arbitrary<T>) =>
  fc.oneof({ arbitrary: fc.constant(undefined), weight: 3 }, value);
const rate = fc.record({ limit: few, perMs: ms });

const keyOf = (value: any) => (value.data?.key ?? 0) as number;

/** `work` takes `ms`, and then emits its value or fails. Each of these gives at most one value for one. */
const oneForOne: Record<string, (tools: any) => rx.OperatorFunction<any, any>> = {
  map: () => rx.map((value) => value),
  mergeMap: ({ work }) => rx.mergeMap(work),
  limitedMergeMap: ({ work, n }) => rx.mergeMap(work, n),
  concatMap: ({ work }) => rx.concatMap(work),
  switchMap: ({ work }) => rx.switchMap(work),
  exhaustMap: ({ work }) => rx.exhaustMap(work),
  delay: ({ ms, clock }) => rx.delay(ms, clock),
  debounceTime: ({ ms, clock }) => rx.debounceTime(ms, clock),
  auditTime: ({ ms, clock }) => rx.auditTime(ms, clock),
  groups: ({ work }) =>
    rx.pipe(
      rx.groupBy(keyOf),
      rx.mergeMap((group) => group.pipe(rx.concatMap(work))),
    ),
  gate: ({ work, n }) => gate(createSemaphore(n), work),
  droppingGate: ({ work, n }) => gate(createSemaphore(n), work, { backpressure: 'drop_newest' }),
  queued: ({ work, n }) => mode('queued', work, { maxQueued: n }),
  restart: ({ work }) => mode('restart', work, { key: keyOf }),
  single: ({ work }) => mode('single', work),
  debounce: ({ ms }) => debounce(ms),
  throttle: ({ ms }) => throttle(ms),
};
const others: typeof oneForOne = {
  filter: () => rx.filter((value) => keyOf(value) !== 1),
  twice: () => rx.mergeMap((value) => [value, value]),
  bufferTime: ({ ms, clock }) =>
    rx.pipe(
      rx.bufferTime(ms, clock),
      rx.filter(({ length }) => length > 0),
    ),
  batch: ({ ms, n }) => batch({ size: n + 1, maxWaitMs: ms }),
};

const operator = (kinds: object) => fc.record({ kind: fc.constantFrom(...Object.keys(kinds)), ms, n: few });

const listener = fc.record({
  pipe: fc.oneof(
    fc.constant([]),
    fc.array(operator(oneForOne), { minLength: 1, maxLength: 3 }),
    fc.array(operator({ ...oneForOne, ...others }), { minLength: 1, maxLength: 3 }),
  ),
  runMs: ms,
  filters: fc.boolean(),
  pauses: fc.boolean(),
  window: rarely(fc.oneof(fc.record({ debounceMs: ms }), fc.record({ throttleMs: ms }))),
  line: fc.oneof(
    fc.record({ mode: fc.constantFrom('parallel', 'single', 'restart') }),
    fc.record({ mode: fc.constant('queued'), maxQueued: maybe(few) }),
    fc.record({ keyConcurrency: few, maxQueued: maybe(few) }),
  ),
  options: fc.record({
    backpressure: fc.constantFrom('block', 'drop_newest'),
    concurrency: rarely(few),
    rateLimit: rarely(rate),
    keyRateLimit: rarely(rate),
    timeoutMs: rarely(fc.constant(30)),
    retry: rarely(fc.record({ attempts: few, delayMs: ms })),
  }),
});

const action = fc.oneof(
  {
    arbitrary: fc.record({ key: fc.nat(2), failsIn: rarely(fc.constantFrom('pipe', 'where', 'handler')) }),
    weight: 6,
  },
  { arbitrary: fc.record({ waitMs: fc.constantFrom(1, 7, 25) }), weight: 3 },
  fc.record({ paused: fc.boolean() }),
);

type Spec = typeof listener extends fc.Arbitrary<infer Value> ? Value : never;

const sum = (counts: number[]) => counts.reduce((total, count) => total + count, 0);
const snakeCase = (name: string) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
const LOSSES = [
  'failed',
  'timed_out',
  'cancelled',
  'backpressure_dropped',
  'queue_dropped',
  'debounced',
  'throttled',
] as const;

function register({ bus, clock }: ReturnType<typeof rig>, spec: Spec, paused$: rx.Observable<boolean>) {
  const seen = { calls: 0, running: 0 };
  const failIf = (place: string, value: any) => {
    if (value.data?.failsIn === place) throw new Error(place);
    return value;
  };
  const after = (delay: number, place: string) => (value: unknown) =>
    rx.timer(delay, clock).pipe(rx.map(() => failIf(place, value)));
  function handler(value: unknown) {
    seen.calls++;
    seen.running++;
    return after(spec.runMs, 'handler')(value).pipe(rx.finalize(() => seen.running--));
  }
  const options: any = {
    ...spec.options,
    ...spec.window,
    ...spec.line,
    key: keyOf,
    where: spec.filters ? (value: unknown) => keyOf(failIf('where', value)) !== 2 : undefined,
    pauseWhile: spec.pauses ? paused$ : undefined,
  };
  const operators = spec.pipe.map((each) =>
    ({ ...oneForOne, ...others })[each.kind]!({ ...each, clock, work: after(each.ms, 'pipe') }),
  );
  if (operators.length === 0) bus.on('event', handler, options);
  else (bus.from('event').pipe as any)(...operators).listen(handler, options);
  return seen;
}

/** What the page draws must be what the bus counted, add up at each step, and explain each of the listener's counts. */
function check(
  report: ListenerReport,
  counted: any,
  spec: Spec,
  seen: { calls: number; running: number },
  published: number,
) {
  const [pipe, steps] = [pipeBands(report), stepBands(report)];
  const all = [...pipe, ...steps].map(({ counts }) => counts);
  expect(all).toMatchObject(
    [...(counted.stages ?? []), ...counted.steps].map(({ waitingFor: _waitingFor, lost, ...counts }) => ({
      ...counts,
      lost: Object.fromEntries(Object.entries(lost).map(([outcome, count]) => [snakeCase(outcome), count])),
    })),
  );
  expect(
    all
      .flatMap(({ waiting, running, held_up: held }) => [running, held, waiting - held])
      .filter((count) => count < 0),
  ).toEqual([]);

  const isOneForOne = spec.pipe.every(({ kind }) => kind in oneForOne);
  for (const { place, counts, remainders } of isOneForOne ? [...pipe, ...steps] : steps)
    expect(counts.out + sum(remainders.map(({ count }) => count)), `${place} adds up`).toBe(counts.in);

  // A retry, and a pause that calls a value back, bring it to a step for the second time.
  const retry = all.find(({ name }) => name === 'retry');
  const chain = all.filter((counts) => counts !== retry);
  const arrivals = chain.map((counts, index) => counts.in - (chain[index - 1]?.out ?? published));
  if (!spec.pauses) {
    expect(
      arrivals.filter((extra) => extra !== 0),
      'each step gets what the one before gave',
    ).toEqual(retry?.out ? [retry.out] : []);
  } else {
    const pause = chain.findIndex(({ name }) => name === 'pause');
    expect(sum(arrivals.slice(0, pause + 1))).toBeGreaterThanOrEqual(retry?.out ?? 0);
    expect(sum(arrivals.slice(0, -1))).toBe((retry?.out ?? 0) - arrivals.at(-1)!);
  }

  const handler = chain.at(-1)!;
  expect([handler.in, handler.running], 'calls of the handler').toEqual([seen.calls, seen.running]);
  const there = sum(all.map(({ waiting, running }) => waiting + running));
  expect(there > 0, 'something is somewhere while a delivery is pending').toBe(report.pending > 0);
  if (!isOneForOne) return;

  expect(there, 'pending').toBe(report.pending);
  const lostAs = (outcome: keyof FlowStage['lost']) => sum(all.map(({ lost }) => lost[outcome] ?? 0));
  for (const outcome of LOSSES) expect(report[`${outcome}_count`], outcome).toBe(lostAs(outcome));

  // An event is handled if work in a pipe ran to its end, though a later stock operator or `where` drops its value.
  const handledInPipe = report.handled_count - (handler.out - (retry?.in ?? 0));
  const rejected = spec.pipe.length > 0 ? sum(all.map(({ filtered }) => filtered)) : 0;
  const droppedAfterWork =
    spec.pipe.length > 1 ? sum(pipe.map(({ counts }) => counts.lost.suppressed ?? 0)) : 0;
  expect(handledInPipe, 'handled').toBeGreaterThanOrEqual(0);
  expect(handledInPipe, 'handled').toBeLessThanOrEqual(rejected + droppedAfterWork);
  // A value that `where` rejects is a delivery only if the pipe has held it.
  const unexplained = report.suppressed_count + handledInPipe - lostAs('suppressed');
  expect(unexplained, 'suppressed').toBeGreaterThanOrEqual(0);
  expect(unexplained, 'suppressed').toBeLessThanOrEqual(rejected);
}

/** Checks the funnels of generated listeners and flows, at each pause in their events and at the end. */
export async function checkFunnels(parameters: { seed: number; numRuns: number }) {
  const system = fc.record({
    slots: few,
    specs: fc.array(listener, { minLength: 1, maxLength: 2 }),
    actions: fc.array(action, { minLength: 4, maxLength: 20, size: 'max' }),
  });
  const holds = fc.asyncProperty(system, async ({ slots, specs, actions }) => {
    const parts = rig({ maxConcurrentDispatches: slots, stallWarningMs: null });
    const { bus, advance } = parts;
    const monitor = createMonitor(bus);
    const paused$ = new rx.BehaviorSubject(false);
    const seen = specs.map((spec) => register(parts, spec, paused$));
    let published = 0;

    async function look() {
      for (const [index, counted] of bus.listeners().entries()) {
        const response = await monitor.fetch(new Request(`http://localhost/api/listeners/${counted.id}`));
        check((await response.json()) as ListenerReport, counted, specs[index]!, seen[index]!, published);
      }
    }

    try {
      for (const next of actions) {
        if ('paused' in next) paused$.next(next.paused);
        else if ('waitMs' in next) await advance(next.waitMs).then(look);
        else {
          published++;
          void bus.publish('event', next);
        }
      }
      await advance(0).then(look);
      paused$.next(false);
      for (let round = 0; round < 100 && bus.stats().backlog > 0; round++) await advance(200);
      await look();
      expect(bus.stats().backlog, 'all has settled').toBe(0);
    } finally {
      await Promise.all([monitor.close(), bus.shutdown({ timeoutMs: 0 }), advance(0)]);
    }
  });
  await fc.assert(holds, parameters);
}
