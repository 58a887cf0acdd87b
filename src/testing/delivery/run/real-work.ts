// Real I/O runs with nothing else moving, so that a seed repeats its run.
//
// - At most one piece of work is followed. The next move waits until that has ended, has begun a step of its own,
//   or is blocked.
// - Work that is blocked, or slow, is left behind. It is taken up again between two moves, and its result is
//   handed over only then.
import { noop } from 'rxjs';
import { settle } from '../../advance.js';

/** Work that takes longer may be waiting for another step, as for a row's lock, so the run goes on. */
const SLOW_MS = 100;
/** Work that can tell whether it is blocked is asked this often, and believed for this long. */
const ASK_EVERY_MS = 1;
const SLOW_IF_UNBLOCKED_MS = 1000;

/** Taken early, since a test runner may fake the global ones. */
const { setTimeout, clearTimeout } = globalThis;
const { now } = Date;

export interface Work {
  readonly name: string;
  readonly isBlocked: (() => Promise<boolean>) | undefined;
  /** How many steps of its own it waits for. */
  steps: number;
  /** When it last showed a sign of life, in real time. */
  since: number;
  isSlow: boolean;
  /** Its process has died, so nothing waits for it. */
  isOrphan?: boolean;
  /** Set once it has ended. */
  handOver?: () => void;
}

const askIfBlocked = async ({ isBlocked }: Work): Promise<boolean> => !!(await isBlocked?.().catch(noop));

export class RealWork {
  /** The work whose code has run since the last move, and so the one that a new step belongs to. */
  current: Work | undefined;
  readonly #open = new Set<Work>();
  #isFollowing = false;
  #endPause: () => void = noop;

  get isUnderWay(): boolean {
    return this.#open.size > 0;
  }

  start<T>(
    { name, isBlocked }: Pick<Work, 'name' | 'isBlocked'>,
    result: Promise<T>,
    onEnd: (result: T) => void,
  ): Work {
    const work: Work = { name, isBlocked, steps: 0, since: now(), isSlow: false };
    this.#open.add(work);
    this.follow(work);
    void result.then((value) => {
      work.handOver = (): void => onEnd(value);
      this.#endPause();
    });
    return work;
  }

  /** It has something to do again. */
  follow(work: Work): void {
    if (!this.#open.has(work)) return;
    work.since = now();
    work.isSlow = false;
    this.current = work;
    this.#isFollowing = true;
  }

  /** There is a new move, which is what the work waits for. */
  yield(): void {
    this.#isFollowing = false;
    this.#endPause();
  }

  forget(work: Work): void {
    this.#open.delete(work);
    if (this.current === work) this.#isFollowing = false;
  }

  /** The name of work that has waited for nothing that the run knows of, for this long. */
  overdue(ms: number): string | undefined {
    for (const work of this.#open) {
      if (work.steps > 0 || now() - work.since < ms) continue;
      if (!work.isOrphan) return work.name;
      this.forget(work);
    }
    return undefined;
  }

  /** Resolves when all the work has ended, or can do no more for now. */
  async rest(): Promise<void> {
    do {
      while (this.#isFollowing) await this.#watch(this.current!);
      if (!this.isUnderWay) break;
      await settle();
    } while (await this.#takeUpNext());
    this.current = undefined;
  }

  /** Waits until some work ends or there is a new move, but only for a short while. */
  pause(ms = SLOW_MS): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, ms);
      this.#endPause = (): void => resolve(clearTimeout(timer));
    });
  }

  /** Gives work a moment to end, so that it does not disturb the next run. */
  async close(): Promise<void> {
    const left = (): number => [...this.#open].filter(({ handOver }) => !handOver).length;
    for (let before = Infinity; left() > 0 && left() < before; await this.pause()) before = left();
  }

  async #watch(work: Work): Promise<void> {
    if (work.handOver) {
      this.forget(work);
      return work.handOver();
    }
    const isAwaited = (): boolean => this.#isFollowing && !work.handOver;
    await this.pause(work.isBlocked ? ASK_EVERY_MS : SLOW_MS);
    if (!isAwaited()) return;
    const isBlocked = await askIfBlocked(work);
    work.isSlow = now() - work.since >= (work.isBlocked ? SLOW_IF_UNBLOCKED_MS : SLOW_MS - 1);
    if (isAwaited() && (isBlocked || work.isSlow)) this.#isFollowing = false;
  }

  async #takeUpNext(): Promise<boolean> {
    for (const work of this.#open) {
      const isFreed = work.handOver ?? (work.isBlocked && !work.isSlow && !(await askIfBlocked(work)));
      if (isFreed) return (this.follow(work), true);
    }
    return false;
  }
}
