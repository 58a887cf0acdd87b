import { it } from 'vitest';
import { checkMotionLight } from './motion-light-property.js';
import { checkPump } from './pump-property.js';

const parameters = { seed: 1, numRuns: 40 };

it("the cookbook's pump always stops, through any saves, restarts and outages", () => checkPump(parameters));

it('its light is on during motion and for five minutes after, and then goes off, whatever happens when', () =>
  checkMotionLight(parameters));
