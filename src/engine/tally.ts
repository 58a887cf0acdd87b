import type { Outcome, OutcomeCounts } from './outcome.js';

/** What a listener's delivery can wait for, apart from a window or a batch. */
export type WaitReason =
  | 'slot'
  | 'queued'
  | 'keyConcurrency'
  | 'concurrency'
  | 'keyRateLimit'
  | 'rateLimit'
  | 'pause'
  | 'retry'
  | 'reader';

/** The counts of one step. Each value that came in has gone on, was lost, was filtered out, or is there now. */
export class Tally {
  in = 0;
  out = 0;
  /** Values that are there now. */
  size = 0;
  readonly lost: OutcomeCounts = {};
  filtered = 0;
  /** Values that had gone on, and that this step cancelled for a newer one. */
  replaced = 0;

  /** @param reason What the values that are there wait for. */
  constructor(
    readonly name: string,
    readonly reason?: WaitReason,
  ) {}

  /** With no outcome the value has gone on. */
  leave(outcome: Outcome | undefined): void {
    this.size--;
    if (!outcome || outcome === 'handled') this.out++;
    else this.lost[outcome] = (this.lost[outcome] ?? 0) + 1;
  }
}
