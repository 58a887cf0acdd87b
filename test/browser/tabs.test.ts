import { describe } from 'vitest';
import { openChromiumProfile, withChromium } from '../support/browser.js';
import { bridgeCases } from './bridge-cases.js';

describe.runIf(withChromium)('in Chromium', () => {
  describe('bridge', () => bridgeCases(openChromiumProfile));
});
