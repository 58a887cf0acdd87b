import { noop } from 'rxjs';
import { faultsOf } from '../../broker/faults.js';
import { messageOf } from '../../support/message-of.js';
import { settle } from '../advance.js';
import { Arrivals } from './arrivals.js';
import type { Case } from './cases.js';
import { resetListeners } from './crash.js';
import { Runaway, Violation } from './errors.js';
import { describeHang, describeWaits } from './hang.js';
import { saturate } from './saturate.js';
import { Steps } from './steps.js';
import type { WatchedBus } from './watched-bus.js';

/** Past this, a run is taken never to end. */
const MAX_MOVES = 100_000;

const MAX_LEFTOVER_TIMERS = 1000;
const MAX_ROUNDS_OF_TIMERS = 20;

/** How often the oldest step, and the next timer, get a move whatever the case chose. */
const FAIR_PERIOD = 64;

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
  readonly arrivals: Arrivals;
  readonly steps: Steps;
  readonly crashHooks: (() => void)[] = [];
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

  constructor(watched: WatchedBus, plan: Case, stepTimeoutMs: number) {
    this.#watched = watched;
    this.#plan = plan;
    this.arrivals = new Arrivals(watched, plan);
    this.steps = new Steps(watched, stepTimeoutMs);
    this.steps.mustFail = (): boolean => this.#exploring && plan.failingSteps.includes(this.#stepsEnded++);
    this.steps.onMove = watched.onPublish = (): void => this.#wake();
    watched.beforeAcknowledgement = (): Promise<void> => this.steps.turn();
  }

  /** Makes the moves that the case chose, until all is published and the bus is idle. */
  async explore(): Promise<void> {
    const { saturation, disconnections, crashes } = this.#plan;
    this.#exploring = true;
    this.arrivals.begin();
    for (let turn = 0; ; turn++) {
      if (turn === saturation?.fromMove) this.#saturate();
      if (saturation && turn > saturation.fromMove + saturation.moves) this.#unsaturate?.();
      if (crashes.includes(turn)) await this.#crash();
      else if (disconnections.includes(turn)) await this.#disconnect();
      const choice = choiceAt(turn, this.#plan);
      // Choice 0 publishes within the same tick, as a caller that does not await would.
      if (choice !== 0 || this.arrivals.moves.length === 0) await this.#settle();
      if (!this.#move(choice) && !this.arrivals.repeatLate()) break;
      const working = this.steps.afterMove();
      if (working) await working;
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
    for (await this.#settle(); !done; await this.#settle()) {
      if (this.#move(0)) await this.steps.afterMove();
      else await new Promise<void>((resolve) => (this.#wake = resolve));
    }
    return result;
  }

  /** Lets all happen that needs no move. If there is no move then, it waits a little for real work. */
  async #settle(): Promise<void> {
    await settle();
    if (this.arrivals.moves.length + this.steps.moves.length > 0) return;
    if (this.steps.isWorking) await this.steps.pause();
    // The memory broker skips a turn now and then.
    else if (!this.#watched.broker) return;
    await settle();
  }

  /** Says whether there was anything to do. Throws if there was not, and the bus is busy. */
  #move(choice: Choice): boolean {
    const { internals, clock, bus, ledger, violation } = this.#watched;
    if (violation) throw violation;
    if (++this.#moves > MAX_MOVES) {
      const headline = `Live: the run has not ended after ${MAX_MOVES} moves`;
      throw new Runaway([headline, ...describeWaits(bus, ledger)].join('\n'));
    }

    const [arrivals, steps] = [this.arrivals.moves, this.steps.moves];
    const count = arrivals.length + steps.length;
    if (count > 0) {
      const pick = choice === 'timer' ? count : choice % (count + 1);
      if (pick === count && clock.fireNext(this.#lastSafeTime())) return true;
      const index = pick % count;
      const [move] =
        index < arrivals.length ? arrivals.splice(index, 1) : steps.splice(index - arrivals.length, 1);
      move?.();
    } else if (this.#unsaturate) {
      this.#unsaturate();
    } else if (this.steps.isWorking) {
      clock.fireNext(this.#lastSafeTime());
    } else if (internals.isIdle && this.#exploring) {
      return this.#fireForBroker() || this.#fireLeftoverTimer();
    } else if (!clock.fireNext()) {
      if (internals.isIdle) return false;
      throw describeHang(bus, ledger);
    }
    return true;
  }

  /** Messages that wait for a pause or a reconnection are work too, though the bus is idle. */
  #fireForBroker(): boolean {
    const { broker, clock, ledger } = this.#watched;
    return (
      !!broker &&
      !broker.isEmpty &&
      clock.fireNext(broker.patientUntil(ledger.deliveries.length, clock.now()))
    );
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

  async #disconnect(): Promise<void> {
    await settle();
    this.#watched.ledger.log('the connection to the broker is lost');
    faultsOf(this.#watched.broker!.transport).disconnect();
    await settle();
  }

  async #crash(): Promise<void> {
    const { ledger, broker, internals } = this.#watched;
    await settle();
    ledger.log('the process crashes, and starts again');
    this.steps.isCrashing = true;
    this.steps.kill();
    try {
      for (const hook of this.crashHooks) hook();
    } catch (cause) {
      throw new Violation(`onCrash threw: ${messageOf(cause)}`, { cause });
    }
    faultsOf(broker!.transport).disconnect();
    resetListeners(internals);
    await settle();
    this.steps.isCrashing = false;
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
