/* A property says nothing about a state that its generator never reaches. */
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { DEFAULT_SEED } from './claim.js';
import { anySystem } from './system/arbitraries.js';
import { anySchedule } from './system/driver.js';
import { runSystem } from './system/run.js';
import { matches } from './system/system.js';
import { receiptOf } from './system/trace.js';

const RUNS = 2000;
const LEAST_SHARE = 0.02;
const HARD_STATES = [
  'saturation',
  'lending',
  'circle',
  'inline fallback',
  'refusal',
  'shutdown cut short',
  'retry',
  'limit reached',
  'rate limit reached',
  'reserved slot',
  'batch',
];
const OUTCOMES = [
  'handled',
  'failed',
  'timedOut',
  'cancelled',
  'backpressureDropped',
  'suppressed',
  'queueDropped',
  'debounced',
  'throttled',
];

/** A debounce, a pipe, or a stream that times out, defers with no circle. */
const defersAnyway = ({ debounceMs, pipe, kind, timeoutMs }) =>
  debounceMs !== undefined || pipe || (kind === 'stream' && timeoutMs);

async function statesOf(system, schedule) {
  const states = new Set();
  const { bus, events, deliveries, closing } = await runSystem(system, schedule, {
    watch({ is }, world) {
      if (is === 'at rest' && world.bus.stats().waiting > 0) states.add('saturation');
      if (is === 'at rest') {
        for (const { waitingFor } of world.bus.listeners()) {
          if (waitingFor.concurrency || waitingFor.keyConcurrency) states.add('limit reached');
          if (waitingFor.rateLimit) states.add('rate limit reached');
        }
      }
      if (is === 'started' && world.slotsTaken('reserved') > 0) states.add('reserved slot');
      if (is === 'started' && world.bus.running().some(({ borrowed }) => borrowed)) states.add('lending');
    },
  });
  const { inlineFallbacks, refused, outcomes } = bus.stats();
  for (const event of events) {
    const others = system.listeners.filter(
      (spec) => defersAnyway(spec) && matches(spec.pattern, event.topic),
    );
    if (receiptOf(event)?.outcomes.deferred > others.length) states.add('circle');
  }
  if (inlineFallbacks > 0) states.add('inline fallback');
  if (refused > 0) states.add('refusal');
  if (closing?.result.drained === false) states.add('shutdown cut short');
  if (deliveries.some(({ outcomes }) => outcomes[0]?.attempts > 1)) states.add('retry');
  if (deliveries.some((one) => one.attempts.some(({ delivery }) => delivery !== one))) states.add('batch');
  return [...states, ...Object.keys(outcomes)];
}

it('the generated systems reach every hard state and every outcome', { timeout: 300_000 }, async () => {
  const counts = new Map([...HARD_STATES, ...OUTCOMES].map((state) => [state, 0]));
  const cases = fc.sample(fc.tuple(anySystem, anySchedule), {
    numRuns: RUNS,
    seed: DEFAULT_SEED,
    unbiased: true,
  });
  for (const [system, schedule] of cases) {
    for (const state of await statesOf(system, schedule)) counts.set(state, counts.get(state) + 1);
  }
  const shares = [...counts].map(([state, count]) => ({ state, share: count / RUNS }));
  const lines = shares.map(({ state, share }) => `${(100 * share).toFixed(1).padStart(6)}% ${state}`);
  console.log(`Of ${RUNS} systems:\n${lines.join('\n')}`);
  expect(shares.filter(({ share }) => share < LEAST_SHARE)).toEqual([]);
});
