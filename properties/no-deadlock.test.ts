/* A short run that is repeated in browsers and other runtimes, so nothing that it imports may need Node. */
import { it } from 'vitest';
import { prove, trialFromEnvironment } from './claim.js';
import { noDeadlock } from './claims/no-deadlock.js';

it('no-deadlock holds in this runtime', () => prove(noDeadlock, { ...trialFromEnvironment(), runs: 1000 }));
