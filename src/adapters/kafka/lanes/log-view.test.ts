import { expect, it } from 'vitest';
import { LogView } from './log-view.js';

function viewOf(...entries: [key: string, content: unknown, timestamp?: number][]) {
  const view = new LogView();
  for (const [key, content, timestamp = 0] of entries) {
    const value = content === undefined ? null : Buffer.from(JSON.stringify(content));
    view.apply({ key: Buffer.from(key), value, timestamp });
  }
  return view;
}

const state = (revision: number) => ({ revision, stretches: {} });

it('takes the first state of each revision, and calls the others obsolete', () => {
  const view = viewOf(
    ['state/a', state(1)],
    ['state/b', state(2)],
    ['state/c', state(2)],
    ['state/d', state(1)],
  );
  expect([view.stateKey, view.obsolete()]).toEqual(['state/b', ['state/a', 'state/c', 'state/d']]);
});

it('comes to the same state when compaction has removed an old winner and left its rival', () => {
  expect(viewOf(['state/c', state(2)], ['state/e', state(3)], ['state/c', undefined]).stateKey).toBe(
    'state/e',
  );
});

it('lists a member until its time is up, and erases it an hour later', () => {
  const entries: Parameters<typeof viewOf> = [
    ['alive/a', 30_000, 1000],
    ['member/a', '', 1000],
  ];
  expect([30_999, 31_000].map((now) => viewOf(...entries).members(now))).toEqual([[''], []]);
  expect(viewOf(...entries, ['alive/b', 30_000, 3_000_000]).obsolete()).toEqual([]);
  expect(viewOf(...entries, ['alive/b', 30_000, 4_000_000]).obsolete()).toEqual(['member/a', 'alive/a']);
});
