import type { RunningHandler } from '../../../bus/index.js';
import type { SlotHolder } from '../../api-types.js';
import { keyOf } from '../../listener-key.js';

/** Who held the slots at one instant, by the listeners' keys. */
type Holders = ReadonlyMap<string, SlotHolder>;

const WINDOW_MS = 100;
/** Running handlers that may be read in one window. Past it, drops share the last reading. */
const BUDGET = 500;
const MAX_NAMES = 20;
/** While drops go on, the earlier ones count half as much after each such time. */
const HALF_LIFE_MS = 1000;

/** Whether a handler keeps one of the bus's shared slots from others. */
export const holdsSharedSlot = ({ borrowed, reserved }: RunningHandler): boolean => !borrowed && !reserved;

const largest = (holders: Holders): SlotHolder[] =>
  [...holders.values()].sort((a, b) => b.share - a.share).slice(0, MAX_NAMES);

const byKey = (holders: SlotHolder[]): Map<string, SlotHolder> =>
  new Map(holders.map((holder) => [keyOf(holder), holder]));

/** Reads who holds the slots at a drop, at a cost that does not grow with the rate of drops. */
export class HolderProbe {
  readonly #running: () => RunningHandler[];
  readonly #occurrenceOf: (run: RunningHandler) => number;
  #holders: Holders = new Map();
  #stale = true;
  #window = NaN;
  #spent = 0;

  constructor(running: () => RunningHandler[], occurrenceOf: (run: RunningHandler) => number) {
    this.#running = running;
    this.#occurrenceOf = occurrenceOf;
  }

  /** A handler has ended, so its slot may be in other hands. */
  moved(): void {
    this.#stale = true;
  }

  /** Largest share first. Drops do not share this reading, since it may be of a bus that has free slots. */
  list(): SlotHolder[] {
    return largest(this.#sharesOf(this.#running()));
  }

  read(time: number): Holders {
    const window = Math.floor(time / WINDOW_MS);
    if (window !== this.#window) {
      this.#window = window;
      this.#spent = 0;
      this.#stale = true;
    }
    if (!this.#stale || this.#spent >= BUDGET) return this.#holders;

    const running = this.#running();
    this.#spent += running.length + 1;
    this.#stale = false;
    return (this.#holders = this.#sharesOf(running));
  }

  #sharesOf(running: RunningHandler[]): Holders {
    const owners = running.filter(holdsSharedSlot);
    const holders = new Map<string, SlotHolder>();
    for (const run of owners) {
      const listener = { name: run.listener, app: run.app ?? null, occurrence: this.#occurrenceOf(run) };
      const key = keyOf(listener);
      holders.set(key, { ...listener, share: (holders.get(key)?.share ?? 0) + 1 / owners.length });
    }
    return holders.size > MAX_NAMES ? byKey(largest(holders)) : holders;
  }
}

/** Who held the slots, over one listener's drops in the latest overload. */
export class Blame {
  lastDropTime = 0;
  /** Each share is summed over the drops. */
  #sums = new Map<string, SlotHolder>();
  #drops = 0;
  /** Drops that share a reading are added up once. */
  #latest: Holders | undefined;
  #latestDrops = 0;

  add(holders: Holders, time: number): void {
    if (holders !== this.#latest) {
      this.#fold();
      this.#fade(holders, time);
    }
    this.#latest = holders;
    this.#latestDrops++;
    this.lastDropTime = time;
  }

  holders(): SlotHolder[] {
    this.#fold();
    return largest(this.#sums)
      .map((holder) => ({
        ...holder,
        share: Number((holder.share / this.#drops).toFixed(4)),
      }))
      .filter(({ share }) => share > 0);
  }

  /** A pause in the drops, after which another listener holds the most, begins a new overload. */
  #fade(holders: Holders, time: number): void {
    const leader = (among: Holders): string | undefined => largest(among).map(keyOf)[0];
    const halvings = Math.floor(time / HALF_LIFE_MS) - Math.floor(this.lastDropTime / HALF_LIFE_MS);
    const isNew = time - this.lastDropTime >= WINDOW_MS && leader(holders) !== leader(this.#sums);
    if (!isNew && halvings <= 0) return;
    const weight = isNew ? 0 : 0.5 ** halvings;
    this.#drops *= weight;
    for (const [key, sum] of this.#sums) {
      sum.share *= weight;
      if (sum.share < 0.001) this.#sums.delete(key);
    }
  }

  #fold(): void {
    for (const [key, holder] of this.#latest ?? []) {
      const sum = this.#sums.get(key) ?? { ...holder, share: 0 };
      sum.share += holder.share * this.#latestDrops;
      this.#sums.set(key, sum);
    }
    if (this.#sums.size > 2 * MAX_NAMES) this.#sums = byKey(largest(this.#sums));
    this.#drops += this.#latestDrops;
    this.#latest = undefined;
    this.#latestDrops = 0;
  }
}
