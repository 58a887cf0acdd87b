import fc from 'fast-check';
import { expect, it } from 'vitest';
import { DEFAULT_SEED } from '../claim.js';
import { anySystem } from './arbitraries.js';
import { ensureNoneKeptWaiting } from './room.js';
import { runSystem } from './run.js';

const RUNS = 400;
const LEAST_SHARE = 0.02;
const FAULTS = [
  'crash',
  'disconnect',
  'shutdown',
  'hurriedShutdown',
  'rebalance',
  'reload',
  'remove',
  'deploy',
];
const WARNINGS = ['dead-letter', 'namesakes'];
const CHECKS = ['order', 'room', 'add', 'hold', 'annotate'];
const OUTCOMES = ['failed', 'timedOut', 'cancelled', 'debounced', 'throttled', 'suppressed'];

it('the generated groups meet every fault, and some meet none', { timeout: 300_000 }, async () => {
  const counts = new Map([...FAULTS, ...WARNINGS, ...CHECKS, ...OUTCOMES, 'calm'].map((state) => [state, 0]));
  for (const system of fc.sample(anySystem, { numRuns: RUNS, seed: DEFAULT_SEED, unbiased: true })) {
    const { world } = await runSystem(system);
    const { reached, isCalm } = world;
    ensureNoneKeptWaiting(world);
    if (isCalm) reached.add('calm');
    for (const [state, count] of counts) counts.set(state, count + Number(reached.has(state)));
  }
  const lines = [...counts].map(
    ([state, count]) => `${((100 * count) / RUNS).toFixed(1).padStart(6)}% ${state}`,
  );
  console.log(`Of ${RUNS} groups:\n${lines.join('\n')}`);
  expect([...counts].filter(([, count]) => count < LEAST_SHARE * RUNS)).toEqual([]);
});
