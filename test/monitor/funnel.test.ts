import { test } from 'vitest';
import { checkFunnels } from './funnel-property.js';

test("the funnel's figures add up at each step, and agree with the bus", () =>
  checkFunnels({ seed: 29, numRuns: 200 }));
