import fc from 'fast-check';
import { createSemaphore, debounce, gate, listen, mode, throttle, type Mode } from 'headgate/operators';
import {
  catchError,
  concatMap,
  debounceTime,
  defer,
  EMPTY,
  endWith,
  exhaustMap,
  filter,
  groupBy,
  ignoreElements,
  merge,
  mergeMap,
  partition,
  pipe,
  connect,
  switchMap,
  throttleTime,
  type Observable,
  type OperatorFunction,
} from 'rxjs';
import { ensureSame, type Claim } from '../claim.js';
import { anyScenario, observe, type Scenario, type Stage, type Tools } from '../timelines.js';

type Flatten = <R>(project: (value: number, index: number) => Observable<R>) => OperatorFunction<number, R>;

const flatteners: Record<Mode, Flatten> = {
  parallel: mergeMap,
  single: exhaustMap,
  restart: switchMap,
  queued: concatMap,
};
const modes = Object.keys(flatteners) as Mode[];
const key = (value: number) => value % 2;

const perKey = <R>(operator: () => OperatorFunction<number, R>) =>
  pipe(
    groupBy(key),
    mergeMap((group) => group.pipe(operator())),
  );

/** Two pipelines on one semaphore, which must act as one. */
function sharedGate({ project, n }: Tools): ReturnType<Stage> {
  const semaphore = createSemaphore(n);
  return (source) =>
    source.pipe(
      connect((shared) =>
        merge(
          ...partition(shared, (value) => key(value) === 0).map((half) =>
            half.pipe(gate(semaphore, (value) => project(value))),
          ),
        ),
      ),
    );
}

/** Two subscriptions end one after the other, and the second may start work on the slots of the first. */
const undisturbed = ({ source, inners, ...scenario }: Scenario): Scenario => ({
  ...scenario,
  unsubscribeAt: null,
  source: { ...source, end: 'complete' },
  inners: inners
    .map((inner) => (inner === 'throws' ? source : inner))
    .map((inner) => ({ ...inner, end: 'complete' })),
});

const twins: Record<string, [ours: Stage, theirs: Stage, adapt?: (scenario: Scenario) => Scenario]> = {
  gate: [({ project, n }) => gate(createSemaphore(n), project), ({ project, n }) => mergeMap(project, n)],
  'gate, shared': [sharedGate, ({ project, n }) => mergeMap((value) => project(value), n), undisturbed],
  'gate, drop_newest': [
    ({ project }) => gate(createSemaphore(1), project, { backpressure: 'drop_newest' }),
    ({ project }) => exhaustMap(project),
  ],
  debounce: [
    ({ ms, scheduler }) => debounce(ms, { scheduler }),
    ({ ms, scheduler }) => debounceTime(ms, scheduler),
  ],
  throttle: [
    ({ ms, scheduler }) => throttle(ms, { scheduler }),
    ({ ms, scheduler }) => throttleTime(ms, scheduler),
  ],
  'throttle, trailing': [
    ({ ms, scheduler }) => throttle(ms, { scheduler, trailing: true }),
    ({ ms, scheduler }) => throttleTime(ms, scheduler, { leading: true, trailing: true }),
  ],
  'throttle, keyed': [
    ({ ms, scheduler }) => throttle(ms, { scheduler, key }),
    ({ ms, scheduler }) => perKey(() => throttleTime(ms, scheduler)),
  ],
};

for (const name of modes) {
  const flatten = flatteners[name];
  twins[`mode ${name}`] = [({ project }) => mode(name, project), ({ project }) => flatten(project)];
  twins[`mode ${name}, keyed`] = [
    ({ project }) => mode(name, (value) => project(value), { key }),
    ({ project }) => perKey(() => flatten((value) => project(value))),
  ];
  // A listener survives its handler's errors, and emits outcomes where its twin would emit results.
  twins[`listen ${name}`] = [
    ({ project, scheduler }) =>
      pipe(
        listen(createSemaphore(100), (value: number) => project(value), {
          mode: name,
          scheduler,
          timeoutMs: null,
          onError() {},
        }),
        filter((outcome) => outcome === 'handled'),
      ),
    ({ project }) =>
      flatten((value) =>
        defer(() => project(value)).pipe(
          ignoreElements(),
          endWith('handled'),
          catchError(() => EMPTY),
        ),
      ),
  ];
}

/** Used alone, each operator emits, subscribes and unsubscribes when its RxJS twin does. */
export const operatorTwins: Claim = {
  name: 'operator-twins',
  runs: 10_000,
  otherCases: 'timelines',
  property: fc.asyncProperty(
    fc.record({ twin: fc.constantFrom(...Object.keys(twins)), scenario: anyScenario }),
    async ({ twin, scenario }) => {
      const [ours, theirs, adapt] = twins[twin]!;
      const played = adapt?.(scenario) ?? scenario;
      ensureSame(observe(played, ours), observe(played, theirs), twin);
    },
  ),
};
