/*
 * Runs in a scratch copy. Prints the first claim that fails. Its arguments are the claim to try first, and
 * the most cases to try of each.
 */
import { DEFAULT_SEED, prove } from '../claim.js';
import { claims } from '../claims/index.js';

export interface Verdict {
  claim: string;
  /** The failing case, counted from 1. */
  atCase: number;
  reason: string;
}

const [suspect, mostCases] = process.argv.slice(2);
const isFirst = (name: string) => Number(name === suspect);
let verdict: Verdict | null = null;

for (const claim of claims.toSorted((a, b) => isFirst(b.name) - isFirst(a.name))) {
  try {
    await prove(claim, { seed: DEFAULT_SEED, unshrunk: true, runs: Math.min(claim.runs, Number(mostCases)) });
  } catch (error) {
    const { message } = error as Error;
    const atCase = Number(/HEADGATE_SEED=\d+:(\d+)/.exec(message)?.[1]) + 1;
    verdict = { claim: claim.name, atCase, reason: /does not hold: (.*)/.exec(message)?.[1] ?? message };
    break;
  }
}
console.log(JSON.stringify(verdict));
