import { it } from 'vitest';
import { marbles } from '../../test/support/core.js';
import { batch } from './index.js';

const key = (value: string) => value < 'a';

it.each([
  ['emits when it is full', {}, 'ab-cd|', '-X--Y|', { X: ['a', 'b'], Y: ['c', 'd'] }],
  ['emits when its first value is old, and never when empty', {}, 'a--------|', '---X-----|', { X: ['a'] }],
  ['flushes at completion', {}, 'a|', '-(X|)', { X: ['a'] }],
  ['discards at an error', {}, 'a#', '-#', {}],
  ['keeps batches for each key', { key }, 'aAb---|', '--X-Y-|', { X: ['a', 'b'], Y: ['A'] }],
])('%s', (_, options, source, expected, values) =>
  marbles(({ cold, expectObservable }) =>
    expectObservable(cold(source).pipe(batch({ size: 2, maxWaitMs: 3, ...options }))).toBe(expected, values),
  ),
);
