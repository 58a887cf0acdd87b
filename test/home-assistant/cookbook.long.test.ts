import { randomInt } from 'node:crypto';
import { describe, it } from 'vitest';
import { checkMotionLight } from './motion-light-property.js';
import { checkPump } from './pump-property.js';

const seed = Number(process.env.HEADGATE_SEED ?? randomInt(2 ** 31));
const parameters = { seed, numRuns: 500 };

describe(`the cookbook, in 500 histories (HEADGATE_SEED=${seed})`, { timeout: 600_000 }, () => {
  it('always stops the pump', () => checkPump(parameters));
  it('turns the light on for motion, and off again', () => checkMotionLight(parameters));
});
