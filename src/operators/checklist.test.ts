// The cases that every operator must get right. Each operator's own behaviour is in the file beside it.
import { of, range, Subject, take, type Observable } from 'rxjs';
import { describe, expect, it } from 'vitest';
import { marbles } from '../../test/support/core.js';
import { batch, createSemaphore, debounce, gate, listen, mode, throttle, validate } from './index.js';

const operators: Record<string, () => (source: Observable<any>) => Observable<unknown>> = {
  'gate, block': () => gate(createSemaphore(1), (x) => of(x)),
  'gate, drop_newest': () => gate(createSemaphore(1), (x) => of(x), { backpressure: 'drop_newest' }),
  'mode, parallel': () => mode('parallel', (x) => of(x)),
  'mode, single': () => mode('single', (x) => of(x)),
  'mode, restart': () => mode('restart', (x) => of(x)),
  'mode, queued': () => mode('queued', (x) => of(x)),
  debounce: () => debounce(3),
  'debounce, maxWaitMs': () => debounce(3, { maxWaitMs: 5 }),
  throttle: () => throttle(3),
  'throttle, trailing': () => throttle(3, { trailing: true }),
  batch: () => batch({ size: 1, maxWaitMs: 3 }),
  validate: () => validate({ '~standard': { validate: (value) => ({ value }) } }),
  listen: () => listen(createSemaphore(1), () => {}),
};

describe.each(Object.entries(operators))('%s', (_name, operator) => {
  it.each([
    ['empty', '--|', undefined, '^-!'],
    ['never', '-', undefined, '^'],
    ['throw', '--#', undefined, '^-!'],
    ['early unsubscribe', '-', '---!', '^--!'],
  ])('mirrors %s', (_, source, unsubscribe, subscription) =>
    marbles(({ cold, expectObservable, expectSubscriptions }) => {
      const values = cold(source);
      expectObservable(values.pipe(operator()), unsubscribe).toBe(source);
      expectSubscriptions(values.subscriptions).toBe(subscription);
    }),
  );
});

// An endless synchronous source never leaves a debounce its quiet window.
it.each(Object.keys(operators).filter((name) => !name.startsWith('debounce')))(
  '%s stops a synchronous source when it is unsubscribed',
  (name) => {
    const seen: unknown[] = [];
    range(0, Infinity)
      .pipe(operators[name]!(), take(1))
      .subscribe((value) => seen.push(value));
    expect(seen).toHaveLength(1);
  },
);

it.each([
  ['gate, block', [1, 2]],
  ['gate, drop_newest', [1]],
  ['mode, parallel', [1, 2]],
  ['mode, single', [1]],
  ['mode, restart', [1, 2]],
  ['mode, queued', [1, 2]],
  ['throttle', [1]],
  ['throttle, trailing', [1]],
  ['batch', [[1], [2]]],
  ['listen', ['handled', 'handled']],
])('%s takes a value that its own output causes', (name, expected) => {
  const source = new Subject<number>();
  const seen: unknown[] = [];
  const subscription = source
    .pipe(operators[name]!())
    .subscribe((value) => seen.push(value) === 1 && source.next(2));
  source.next(1);
  subscription.unsubscribe();
  expect(seen).toEqual(expected);
});

it.each<[() => unknown, string]>([
  [() => createSemaphore(0), 'slots must be a whole number, 1 or more'],
  [() => gate({} as never, of), 'createSemaphore'],
  [() => gate(createSemaphore(1), of, { backpressure: 'drop' as never }), "'block', 'drop_newest'"],
  [() => mode('serial' as never, of), "'parallel', 'single'"],
  [() => mode('single', of, { maxQueued: 1 }), 'maxQueued'],
  [() => debounce(-1), 'ms must be'],
  [() => debounce(1, { maxWaitMs: 0 }), 'maxWaitMs must be'],
  [() => batch({ size: 5 } as never), 'maxWaitMs'],
  [() => batch({ size: 0, maxWaitMs: 1 }), 'size must be'],
  [() => validate({} as never), 'a Standard Schema'],
  [() => throttle(1, { leading: true } as never), "unknown option 'leading'"],
  [() => listen(createSemaphore(1), of, { debounceMs: 1, throttleMs: 1 }), 'exclude each other'],
])('refuses a wrong argument, %#', (call, message) => expect(call).toThrow(message));
