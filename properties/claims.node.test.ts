import { it } from 'vitest';
import { proveBriefly } from './claim.js';
import { claims } from './claims/index.js';

// That one has a file of its own, which is run on each version of Node.
for (const claim of claims.filter(({ name }) => name !== 'no-deadlock-ambient')) {
  it(`${claim.name} holds`, { timeout: 300_000 }, () => proveBriefly(claim));
}
