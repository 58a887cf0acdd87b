import { expect, it } from 'vitest';
import { marbles } from '../../test/support/core.js';
import { throttle } from './index.js';

it.each([
  ['emits the first of each window', {}, 'a-b--c-d|', 'a----c--|', ['b', 'd']],
  ['ends a window on its last value', { trailing: true }, 'abc-----|', 'a--c----|', ['b']],
  ['emits a lone value once', { trailing: true }, 'a-------|', 'a-------|', []],
  ['keeps a window for each key', { key: (x: string) => x.toLowerCase() }, 'abAB-A|', 'ab---A|', ['A', 'B']],
])('%s', (_, options, source, expected, expectedDrops) => {
  const dropped: string[] = [];
  marbles(({ cold, expectObservable }) => {
    const onDrop = (value: string) => void dropped.push(value);
    expectObservable(cold(source).pipe(throttle(3, { ...options, onDrop }))).toBe(expected);
  });
  expect(dropped).toEqual(expectedDrops);
});
