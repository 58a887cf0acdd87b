import { noop } from 'rxjs';
import { messageOf } from '../../../support/message-of.js';
import { assertionIn } from '../assertions.js';
import { Violation } from '../errors.js';
import { Ledger } from '../ledger/ledger.js';
import { TrialClock } from './trial-clock.js';

/** Something that may happen next, when the conductor picks it. */
export interface Move {
  /** Whose it is, so that it can be dropped with its owner. */
  readonly owner: object;
  /** No timer that is due after this fires before it. */
  readonly deadline: number;
  /** It waits until no other move is left. */
  isSlow: boolean;
  make(): void;
}

/** What all the parts of one run share. */
export class Scene {
  readonly clock = new TrialClock();
  readonly ledger: Ledger;
  /** Oldest first. The publishes of the case's events are not among them. */
  readonly moves: Move[] = [];
  /** The first thing that went wrong. Thrown on the spot, it would pass for a handler's error. */
  violation: Violation | undefined;
  /** Called when there is a new move, or a violation. */
  wake: () => void = noop;
  onPublish: () => void = noop;

  constructor(show: (data: unknown) => string) {
    this.ledger = new Ledger(this.clock, show);
  }

  /** @param withinMs How long it may be put off, on the run's clock. */
  offer(owner: object, make: () => void, withinMs = Infinity): void {
    this.moves.push({ owner, make, isSlow: false, deadline: this.clock.now() + withinMs });
    this.wake();
  }

  withdraw(owner: object): void {
    this.moves.splice(0, Infinity, ...this.moves.filter((move) => move.owner !== owner));
  }

  fail(violation: Violation | undefined): void {
    this.violation ??= violation;
    if (violation) this.wake();
  }

  /** An error of the code under test fails nothing, unless it is that of an assertion. */
  failIfAssertion(where: string, error: unknown): void {
    const cause = assertionIn(error);
    if (cause) this.fail(new Violation(`An assertion failed in ${where}: ${messageOf(cause)}`, { cause }));
  }
}
