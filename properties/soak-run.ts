/* Runs the claims that are named, or all, for much longer than `npm test` does, from a new seed. `--full` is one full run of each. */
import { parseArgs } from 'node:util';
import { prove, trialFromEnvironment } from './claim.js';
import { claims } from './claims/index.js';

const { values, positionals } = parseArgs({
  options: { systems: { type: 'string', default: '1000000' }, full: { type: 'boolean' } },
  allowPositionals: true,
});
const systems = Number(values.systems);
if (!Number.isSafeInteger(systems) || systems < 1) {
  throw new TypeError(`--systems must be a whole number, 1 or more; got '${values.systems}'`);
}

const unknown = positionals.find((name) => !claims.some((claim) => claim.name === name));
if (unknown) throw new TypeError(`No claim is named '${unknown}'`);
const chosen = claims.filter(({ name }) => positionals.length === 0 || positionals.includes(name));

// Refusals and timeouts are common here, and their stack traces say nothing.
Error.stackTraceLimit = 0;

const seed = trialFromEnvironment().seed ?? Math.floor(Math.random() * 2 ** 30);
const counted = positionals.length > 0 ? chosen : chosen.filter(({ otherCases }) => !otherCases);
const scale = values.full ? 1 : systems / counted.reduce((sum, { runs }) => sum + runs, 0);
const began = performance.now();
let passed = 0;

console.log(`HEADGATE_SEED=${seed}, Node ${process.version}`);
for (const [index, claim] of chosen.entries()) {
  const runs = Math.ceil(claim.runs * scale);
  try {
    // A seed each, or the claims that share a generator would all see the same systems.
    await prove(claim, { seed: seed + index, runs });
    if (counted.includes(claim)) passed += runs;
    console.log(
      `${claim.name.padEnd(22)}${runs.toLocaleString('en').padStart(10)} ${claim.otherCases ?? 'systems'}`,
    );
  } catch (error) {
    console.error((error as Error).message);
    process.exitCode = 1;
  }
}
const minutes = ((performance.now() - began) / 60_000).toFixed(1);
console.log(
  `${process.exitCode ? 'FAILED. ' : ''}${passed.toLocaleString('en')} systems passed in ${minutes} minutes`,
);
