import { it } from 'vitest';
import { proveBriefly } from './claim.js';
import { noDeadlockAmbient } from './claims/no-deadlock.js';

it('no-deadlock-ambient holds', { timeout: 300_000 }, () => proveBriefly(noDeadlockAmbient));
