import type { Claim } from '../claim.js';
import { brokerAtLeastOnce } from '../transport/at-least-once.js';
import { atLeastOnce } from './at-least-once.js';
import { background } from './background.js';
import { bounds } from './bounds.js';
import { dropNewest } from './drop-newest.js';
import { flowTwins } from './flow-twins.js';
import { isolation } from './isolation.js';
import { limits, twiceTheSlots } from './limits.js';
import { noDeadlock, noDeadlockAmbient } from './no-deadlock.js';
import { noNeedlessDeferral } from './no-needless-deferral.js';
import { nothingHeld } from './nothing-held.js';
import { nothingRetained } from './nothing-retained.node.js';
import { oneOutcome } from './one-outcome.js';
import { operatorTwins } from './operator-twins.js';
import { order } from './order.js';
import { referenceModel } from './reference-model.js';

/** The ambient claim comes last: before Node 24, AsyncLocalStorage slows every promise once it has been used. */
export const claims: Claim[] = [
  noDeadlock,
  atLeastOnce,
  oneOutcome,
  bounds,
  limits,
  twiceTheSlots,
  nothingHeld,
  nothingRetained,
  order,
  dropNewest,
  isolation,
  background,
  noNeedlessDeferral,
  operatorTwins,
  flowTwins,
  referenceModel,
  brokerAtLeastOnce,
  noDeadlockAmbient,
];
