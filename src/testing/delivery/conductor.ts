import { noop } from 'rxjs';
import { aName, check } from '../../support/check.js';
import { settle } from '../advance.js';
import type { Case } from './cases.js';
import { Runaway, StepFailedError } from './errors.js';
import { describeHang, describeWaits } from './hang.js';
import { saturate } from './saturate.js';
import type { WatchedBus } from './watched-bus.js';

/** Past this, a run is taken never to end. */
const MAX_MOVES = 100_000;

const MAX_LEFTOVER_TIMERS = 1000;
const MAX_ROUNDS_OF_TIMERS = 20;

/** How often the oldest step, and the next timer, get a move whatever the case chose. */
const FAIR_PERIOD = 64;

type Move = () => void;

/** A position among the possible moves, or the next timer. */
type Choice = number | 'timer';

/** Choices repeat, so alone they could serve a handler that polls for ever, and never what it waits for. */
function choiceAt(turn: number, { choices }: Case): Choice {
  const phase = (turn + 1) % FAIR_PERIOD;
  if (phase === 0) return 'timer';
  if (phase === FAIR_PERIOD / 2) return 0;
  return choices[turn % choices.length] ?? 0;
}

/**
 * Owns every wait of one run, and makes one move at a time: it publishes the next event, ends a step or
 * fires a timer. When it has no move left, whatever is unfinished has hung.
 */
export class Conductor {
  /** Publishes that may be made now. */
  readonly arrivals: Move[] = [];
  readonly #steps: Move[] = [];
  readonly #watched: WatchedBus;
  readonly #plan: Case;
  /** Faults and choices apply to the events, and not to `setup` or the check. */
  #exploring = false;
  #moves = 0;
  #stepsEnded = 0;
  #leftoverTimers = 0;
  #rounds = 0;
  #horizon = -Infinity;
  #unsaturate: (() => void) | undefined;
  #wake: () => void = noop;

  constructor(watched: WatchedBus, plan: Case) {
    this.#watched = watched;
    this.#plan = plan;
    watched.onPublish = (): void => this.#wake();
  }

  readonly step = (label?: string): Promise<void> => {
    if (label !== undefined) check('step', 'label', label, aName);
    const { ledger, caller } = this.#watched;
    const who = caller ? `${caller.name}: ` : '';
    const what = label ? `step '${label}'` : 'step';
    ledger.log(`${who}${what} begins`);
    if (caller) caller.steps++;
    this.#wake();
    return new Promise((resolve, reject) =>
      this.#steps.push(() => {
        if (caller) caller.steps--;
        const fails = this.#exploring && this.#plan.failingSteps.includes(this.#stepsEnded++);
        ledger.log(`${who}${what} ${fails ? 'fails' : 'ends'}`);
        if (fails) reject(new StepFailedError(`${what} failed, as faults.failingSteps asks`));
        else resolve();
      }),
    );
  };

  /** Makes the moves that the case chose, until all is published and the bus is idle. */
  async explore(): Promise<void> {
    const { saturation } = this.#plan;
    this.#exploring = true;
    for (let turn = 0; ; turn++) {
      if (turn === saturation?.fromMove) this.#saturate();
      if (saturation && turn > saturation.fromMove + saturation.moves) this.#unsaturate?.();
      const choice = choiceAt(turn, this.#plan);
      // Choice 0 publishes within the same tick, as a caller that does not await would.
      if (choice !== 0 || this.arrivals.length === 0) await settle();
      if (!this.#move(choice)) break;
    }
    this.#exploring = false;
  }

  /** Runs `setup` or the check, which may wait for real I/O as well as for steps and for the bus. */
  async through<T>(work: () => T | Promise<T>): Promise<T> {
    let done = false;
    const result = (async (): Promise<T> => work())();
    const finish = (): void => {
      done = true;
      this.#wake();
    };
    result.then(finish, finish);
    for (await settle(); !done; await settle()) {
      if (!this.#move(0)) await new Promise<void>((resolve) => (this.#wake = resolve));
    }
    return result;
  }

  /** Says whether there was anything to do. Throws if there was not, and the bus is busy. */
  #move(choice: Choice): boolean {
    const { internals, clock, bus, ledger, violation } = this.#watched;
    if (violation) throw violation;
    if (++this.#moves > MAX_MOVES) {
      const headline = `Live: the run has not ended after ${MAX_MOVES} moves`;
      throw new Runaway([headline, ...describeWaits(bus, ledger)].join('\n'));
    }

    const { arrivals } = this;
    const count = arrivals.length + this.#steps.length;
    if (count > 0) {
      const pick = choice === 'timer' ? count : choice % (count + 1);
      if (pick === count && clock.fireNext(this.#lastSafeTime())) return true;
      const index = pick % count;
      const [move] =
        index < arrivals.length ? arrivals.splice(index, 1) : this.#steps.splice(index - arrivals.length, 1);
      move?.();
    } else if (this.#unsaturate) {
      this.#unsaturate();
    } else if (internals.isIdle && this.#exploring) {
      return this.#fireLeftoverTimer();
    } else if (!clock.fireNext()) {
      if (internals.isIdle) return false;
      throw describeHang(bus, ledger);
    }
    return true;
  }

  /**
   * A timer on an idle bus is the user's, and may hold a value, as `auditTime`'s does. Each gets to fire, and
   * so do the one-off timers that follow from those. They may go on for ever, so there is a limit.
   */
  #fireLeftoverTimer(): boolean {
    const { clock } = this.#watched;
    if (++this.#leftoverTimers > MAX_LEFTOVER_TIMERS) return false;
    if (clock.fireNext(this.#horizon)) return true;
    this.#horizon = clock.horizon(this.#rounds === 0);
    return ++this.#rounds <= MAX_ROUNDS_OF_TIMERS && clock.fireNext(this.#horizon);
  }

  /** A step may outlast a window, a retry's pause or a sleep, but never its handler's timeout. */
  #lastSafeTime(): number {
    const { bus, ledger } = this.#watched;
    const timeoutOf = (id: number): number => ledger.listeners.get(id)?.details.options.timeoutMs ?? Infinity;
    return bus
      .running()
      .reduce((last, { since, listenerId }) => Math.min(last, since + timeoutOf(listenerId) - 1), Infinity);
  }

  #saturate(): void {
    const { internals, ledger } = this.#watched;
    ledger.log('other work saturates the bus');
    const release = saturate(internals);
    this.#unsaturate = (): void => {
      this.#unsaturate = undefined;
      ledger.log('the other work ends');
      release();
    };
  }
}
