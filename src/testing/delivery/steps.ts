import { noop } from 'rxjs';
import { aFunction, aName, check } from '../../support/check.js';
import { messageOf } from '../../support/message-of.js';
import type { Step } from './check-options.js';
import { Runaway, StepFailedError } from './errors.js';
import { describeWaits } from './hang.js';
import type { WatchedBus } from './watched-bus.js';

/** Real work that takes longer may be waiting for another step, as for a row's lock, so the run goes on. */
const BLOCKED_AFTER_MS = 100;

/** Taken early, since a test runner may fake the global ones. */
const { setTimeout, clearTimeout } = globalThis;

export type Move = () => void;

/** The steps of one run that have not ended. */
export class Steps {
  /** Each ends a step or starts its real work. The oldest is first. */
  readonly moves: Move[] = [];
  /** Says whether the step whose turn has come is to fail. */
  mustFail: () => boolean = () => false;
  /** Called when there is a new move. */
  onMove: () => void = noop;
  /** Set while handlers are being killed, since what they do in answer to that must not happen. */
  isCrashing = false;
  readonly #watched: WatchedBus;
  readonly #timeoutMs: number;
  /** The timeouts of the real work that is under way. */
  readonly #working = new Set<ReturnType<typeof setTimeout>>();
  /** For each step of a handler, how to make it never end. */
  readonly #kills = new Set<() => void>();
  #hasStartedWork = false;
  #endPause: () => void = noop;

  constructor(watched: WatchedBus, timeoutMs: number) {
    this.#watched = watched;
    this.#timeoutMs = timeoutMs;
  }

  get isWorking(): boolean {
    return this.#working.size > 0;
  }

  readonly step = ((first?: unknown, second?: unknown) => {
    // `labels.map(step)` passes an index.
    const [label, work] =
      typeof first === 'function'
        ? [undefined, first]
        : [first, typeof second === 'number' ? undefined : second];
    if (label !== undefined) check('step', 'label', label, ['a non-empty string, or a function', aName[1]]);
    if (work !== undefined) check('step', 'work', work, aFunction);
    return this.#begin(label ? `step '${label as string}'` : 'step', work as (() => unknown) | undefined);
  }) as Step;

  /** Resolves when the interleaving says so. It is no step of the user's, so it never fails and is not shown. */
  turn(): Promise<void> {
    return new Promise((resolve) => this.#add(resolve));
  }

  /** The handlers' steps never end. Real work that has begun goes on, as it would on a server. */
  kill(): void {
    for (const kill of this.#kills) kill();
  }

  /** To be awaited after each move, if it gives a promise: real work runs with nothing else moving. */
  afterMove(): Promise<void> | undefined {
    if (!this.#hasStartedWork) return undefined;
    this.#hasStartedWork = false;
    return this.pause();
  }

  /** Waits until some real work ends or a step begins, but only for a short while. */
  pause(): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, BLOCKED_AFTER_MS);
      this.#endPause = (): void => resolve(clearTimeout(timer));
    });
  }

  /** Gives real work a moment to end, so that it does not disturb the next run. */
  async close(): Promise<void> {
    for (let before = Infinity; this.isWorking && this.#working.size < before; await this.pause()) {
      before = this.#working.size;
    }
    for (const timer of this.#working) clearTimeout(timer);
  }

  #add(move: Move): void {
    this.moves.push(move);
    this.#endPause();
    this.onMove();
  }

  #begin(what: string, work: (() => unknown) | undefined): Promise<unknown> {
    const { ledger, caller } = this.#watched;
    if (this.isCrashing && !caller) return new Promise(noop);
    const name = caller ? `${caller.name}: ${what}` : what;
    let isKilled = false;
    ledger.log(`${name} begins`);

    return new Promise((resolve, reject) => {
      const forget = (): void => {
        if (caller) caller.steps--;
        this.#kills.delete(kill);
      };
      const kill = (): void => {
        isKilled = true;
        forget();
        if (this.moves.includes(move)) this.moves.splice(this.moves.indexOf(move), 1);
      };
      const end = (how: string, settle: () => void): void => {
        if (isKilled) return;
        forget();
        ledger.log(`${name} ${how}`);
        settle();
      };
      // It is prepared here, so that the work runs in the async context of the handler.
      const start =
        work &&
        this.#prepare(name, work, (result) =>
          result.status === 'fulfilled'
            ? end('ends', () => resolve(result.value))
            : end(`fails (${messageOf(result.reason)})`, () => reject(result.reason)),
        );
      const move = (): void => {
        if (this.mustFail()) {
          end('fails', () => reject(new StepFailedError(`${what} failed, as faults.failingSteps asks`)));
        } else if (start) start();
        else end('ends', () => resolve(undefined));
      };
      if (caller) caller.steps++;
      if (this.#watched.isInHandler) this.#kills.add(kill);
      this.#add(move);
    });
  }

  /** Returns the function that starts the work. */
  #prepare(name: string, work: () => unknown, onEnd: (result: PromiseSettledResult<unknown>) => void): Move {
    let go: () => void;
    const ended = Promise.allSettled([new Promise<void>((resolve) => (go = resolve)).then(() => work())]);
    return () => {
      const timer = setTimeout(() => this.#timeOut(name), this.#timeoutMs);
      this.#working.add(timer);
      this.#hasStartedWork = true;
      go();
      void ended.then(([result]) => {
        clearTimeout(timer);
        this.#working.delete(timer);
        onEnd(result);
        this.#endPause();
      });
    };
  }

  #timeOut(name: string): void {
    const { bus, ledger } = this.#watched;
    const headline = `Live: ${name} has not ended after stepTimeoutMs, ${this.#timeoutMs} ms of real time`;
    this.#watched.violation ??= new Runaway([headline, ...describeWaits(bus, ledger)].join('\n'));
  }
}
