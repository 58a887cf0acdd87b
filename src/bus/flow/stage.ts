import { Tally, type WaitReason } from '../../engine/tally.js';

/** The counts of one of Headgate's operators in a pipe, or of one unbroken run of others. */
export class Stage {
  in = 0;
  out = 0;
  /** Of whatever holds values in it, over all subscriptions. */
  readonly tallies = new Map<string, Tally>();

  constructor(readonly name: string) {}

  tally(name: string, reason?: WaitReason): Tally {
    let tally = this.tallies.get(name);
    if (!tally) this.tallies.set(name, (tally = new Tally(name, reason)));
    return tally;
  }
}
