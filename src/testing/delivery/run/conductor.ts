import { noop } from 'rxjs';
import { settle } from '../../advance.js';
import type { Case } from '../cases/cases.js';
import { Runaway } from '../errors.js';
import { describeHang } from '../ledger/hang.js';
import type { Fleet } from '../workers/fleet.js';
import { Arrivals } from './arrivals.js';
import { IdleTimers } from './idle-timers.js';
import { Injector } from './injector.js';
import type { Invariants } from './invariants.js';
import type { Scene } from './scene.js';
import type { StepFault } from './step.js';
import type { Steps } from './steps.js';

/** Past this, a run is taken never to end. */
const MAX_MOVES = 100_000;

/** How often the oldest step, and the next timer, get a move whatever the case chose. */
const FAIR_PERIOD = 64;

/** A position among the possible moves, or the next timer. */
type Choice = number | 'timer';

/** Choices repeat, so alone they could serve a handler that polls for ever, and never what it waits for. */
function choiceAt(turn: number, choices: readonly number[]): Choice {
  const phase = (turn + 1) % FAIR_PERIOD;
  if (phase === 0) return 'timer';
  if (phase === FAIR_PERIOD / 2) return 0;
  return choices[turn % choices.length] ?? 0;
}

interface Parts {
  readonly scene: Scene;
  readonly fleet: Fleet;
  readonly steps: Steps;
  readonly invariants: Invariants;
  readonly stepTimeoutMs: number;
}

/**
 * Owns every wait of one run, and makes one move at a time: it publishes the next event, ends a step, lets a
 * message travel or fires a timer. When it has no move left, whatever is unfinished has hung.
 */
export class Conductor {
  readonly arrivals: Arrivals;
  /** Whether a step that a fault could have hit was given its work. */
  hasSeenWork = false;
  readonly #parts: Parts;
  readonly #choices: readonly number[];
  readonly #injector: Injector;
  readonly #idleTimers: IdleTimers;
  /** Faults, choices and invariants apply to the events, and not to the first `setup` or the check. */
  #exploring = false;
  #moves = 0;
  #wake: () => void = noop;

  constructor(parts: Parts, plan: Case) {
    const { scene, fleet, steps } = parts;
    this.#parts = parts;
    this.#choices = plan.schedule.choices;
    this.arrivals = new Arrivals(scene, fleet, plan);
    this.#injector = new Injector(parts, plan.schedule.faults);
    this.#idleTimers = new IdleTimers(scene, fleet.broker);
    steps.faultOf = (process, hasWork): StepFault | undefined => {
      // A step of no process may be one that `shared` takes for a setup.
      const isOfSetup = (process ? [process] : fleet.processes).some(({ state }) => state === 'starting');
      if (!this.#exploring || isOfSetup) return undefined;
      this.hasSeenWork ||= hasWork;
      return this.#injector.ofNextStep();
    };
    scene.onPublish = (): void => this.#wake();
    scene.wake = (): void => {
      steps.realWork.yield();
      this.#wake();
    };
  }

  /** Makes the moves that the case chose, until all is published and every bus is idle. */
  async explore(): Promise<void> {
    const { fleet, steps, invariants } = this.#parts;
    this.#exploring = true;
    this.arrivals.begin();
    for (let turn = 0; ; turn++) {
      const choice = choiceAt(turn, this.#choices);
      // Choice 0 publishes within the same tick, as a caller that does not await would.
      if (choice !== 0 || this.arrivals.moves.length === 0) await this.#settle();
      const outage = this.#injector.beforeMove();
      if (outage) await outage;
      if (choice === 'timer') this.#endDelays();
      const checking = invariants.check();
      if (checking) await checking.then(settle);
      if (!this.#move(choice) && !this.arrivals.repeatLate() && !fleet.continueDeploy()) break;
      if (steps.realWork.isUnderWay) await steps.realWork.rest();
    }
    this.#exploring = false;
  }

  /** Runs `setup` or the check, which may wait for real I/O as well as for steps and for the bus. */
  async through<T>(work: () => T | Promise<T>): Promise<T> {
    const { scene, steps } = this.#parts;
    let done = false;
    const result = (async (): Promise<T> => work())();
    const finish = (): void => {
      done = true;
      this.#wake();
    };
    result.then(finish, finish);
    for (await settle(); !done; await settle()) {
      await this.#settle();
      if (done) break;
      if (this.#move(0)) await steps.realWork.rest();
      else await new Promise<void>((resolve) => (this.#wake = resolve));
    }
    if (scene.violation) throw scene.violation;
    return result;
  }

  /** Lets all happen that needs no move. If there is no move then, it waits a little for real work. */
  async #settle(): Promise<void> {
    const { scene, fleet, steps, stepTimeoutMs } = this.#parts;
    await settle();
    if (this.arrivals.moves.length + scene.moves.length > 0) return;
    if (steps.realWork.isUnderWay) {
      await steps.realWork.pause();
      await steps.realWork.rest();
      const name = steps.realWork.overdue(stepTimeoutMs);
      if (name)
        scene.fail(
          this.#runaway(`${name} has not ended after stepTimeoutMs, ${stepTimeoutMs} ms of real time`),
        );
    } else if (!fleet.broker) return;
    // The memory broker skips a turn now and then.
    await settle();
  }

  /** Says whether there was anything to do. Throws if there was not, and a bus is busy. */
  #move(choice: Choice): boolean {
    const { scene, fleet, steps } = this.#parts;
    const { clock, moves, violation } = scene;
    if (violation) throw violation;
    if (++this.#moves > MAX_MOVES) throw this.#runaway(`the run has not ended after ${MAX_MOVES} moves`);

    const { late } = this.arrivals;
    if (this.arrivals.moves.length + moves.length > 0) {
      this.#pick(choice);
    } else if (late) {
      if (late.timers-- === 0 || !clock.fireNext(this.#lastSafeTime())) late.release();
    } else if (this.#injector.endSaturation) {
      this.#injector.endSaturation();
    } else if (steps.realWork.isUnderWay) {
      clock.fireNext(this.#lastSafeTime());
    } else if (fleet.isIdle && this.#exploring) {
      return this.#idleTimers.fireNext();
    } else if (!clock.fireNext()) {
      if (fleet.isIdle) return false;
      throw describeHang(fleet.describeWaits());
    }
    return true;
  }

  #pick(choice: Choice): void {
    const { clock, moves } = this.#parts.scene;
    const arrivals = this.arrivals.moves;
    const prompt = moves.filter(({ isSlow }) => !isSlow);
    const candidates = arrivals.length + prompt.length > 0 ? prompt : moves;
    const count = arrivals.length + candidates.length;
    const pick = choice === 'timer' ? count : choice % (count + 1);
    if (pick === count && clock.fireNext(this.#lastSafeTime())) return;
    const index = pick % count;
    if (index < arrivals.length) arrivals.splice(index, 1)[0]!();
    else moves.splice(moves.indexOf(candidates[index - arrivals.length]!), 1)[0]!.make();
  }

  /** A handler may poll for what is being put off. */
  #endDelays(): void {
    this.arrivals.late?.release();
    for (const move of this.#parts.scene.moves) move.isSlow = false;
  }

  /** A step may outlast a window, a retry's pause or a sleep, but no timeout of Headgate's. */
  #lastSafeTime(): number {
    const { scene, fleet } = this.#parts;
    const deadlines = [...scene.moves, ...fleet.serving].map(({ deadline }) => deadline);
    return deadlines.reduce((last, deadline) => Math.min(last, deadline), Infinity);
  }

  #runaway(what: string): Runaway {
    return new Runaway([`Live: ${what}`, ...this.#parts.fleet.describeWaits()].join('\n'));
  }
}
