import { nextTurn } from '../support/next-turn.js';
import { check, type Rule } from '../support/check.js';
import type { VirtualClock } from './virtual-clock.js';

const aDuration: Rule = [
  'milliseconds, 0 or more',
  (value) => Number.isFinite(value) && (value as number) >= 0,
];

/** Resolves once every promise that can settle without a timer or I/O has. */
export const settle = nextTurn;

/** Moves a clock on by `ms`. Each timer fires in turn, and the promises that it frees run before the next. */
export async function advanceClock(clock: VirtualClock, ms: number): Promise<void> {
  check('advance', 'ms', ms, aDuration);
  const until = clock.now() + ms;
  do await settle();
  while (clock.fireNext(until));
  clock.moveTo(until);
}
