import { describe } from 'vitest';
import { openChromiumProfile, withChromium } from '../support/browser.js';
import { bridgeCases } from './bridge-cases.js';
import { conformanceCases, indexedDbCases } from './indexed-db-cases.js';

describe.runIf(withChromium)('in Chromium', () => {
  describe('bridge', () => bridgeCases(openChromiumProfile));
  describe('indexedDbTransport', () => indexedDbCases(openChromiumProfile));
  describe('indexedDbTransport: conformance', () => conformanceCases(openChromiumProfile));
});
