import type { LastWait } from '../../api-types.js';
import type { Blame } from './blame.js';
import { Durations } from './durations.js';

/** What the monitor has seen of one listener, and its counts do not tell. */
export class Tally {
  readonly wait = new Durations();
  readonly run = new Durations();
  /** Failures of `where`, `key` or an operator, which never reached the handler. */
  failedBeforeRun = 0;
  cancelledInRun = 0;
  /** In the current interval. */
  maxWaitMs = 0;
  blame: Blame | undefined = undefined;
  lastWait: LastWait | undefined = undefined;
}
