export type { StartingStates } from '../../apps/home/local-home.js';
export { createTestHome, type TestHome, type TestHomeOptions } from './test-home.js';
