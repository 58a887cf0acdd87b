import { randomInt } from 'node:crypto';
import { test } from 'vitest';
import { checkFunnels } from './funnel-property.js';

const seed = Number(process.env.HEADGATE_SEED ?? randomInt(2 ** 31));

test(`the funnel's figures add up in 3,000 systems (HEADGATE_SEED=${seed})`, { timeout: 600_000 }, () =>
  checkFunnels({ seed, numRuns: 3000 }),
);
