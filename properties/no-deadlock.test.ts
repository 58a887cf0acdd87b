/* A short run that is repeated in browsers and other runtimes, so nothing that it imports may need Node. */
import { it } from 'vitest';
import { proveBriefly } from './claim.js';
import { noDeadlock } from './claims/no-deadlock.js';

it('no-deadlock holds in this runtime', () => proveBriefly(noDeadlock));
