import type { SchedulerLike } from 'rxjs';
import { aFunction, aName, check } from '../../../support/check.js';
import { isPromiseLike } from '../../../support/promise-like.js';
import { ContextClock } from '../../context-clock.js';
import { currentClock } from '../../rxjs-clock.js';
import { blame, Runaway, Violation } from '../errors.js';
import type { Invariant } from '../options.js';

/** Taken early, since a test runner may fake the global ones. */
const { setTimeout, clearTimeout } = globalThis;

interface Rule {
  readonly name: string;
  readonly holds: () => unknown;
}

/** The user's rules that must hold after every move. One outlasts the process that added it. */
export class Invariants {
  readonly #rules: Rule[] = [];
  readonly #context: ContextClock;
  readonly #timeoutMs: number;

  constructor(clock: SchedulerLike, timeoutMs: number) {
    this.#context = new ContextClock(clock);
    this.#timeoutMs = timeoutMs;
  }

  /** Whether the calling code is a rule's. */
  get isChecking(): boolean {
    return currentClock() === this.#context;
  }

  readonly add: Invariant = (first: unknown, second?: unknown) => {
    const [label, holds] = typeof first === 'function' ? [undefined, first] : [first, second];
    if (typeof first !== 'function')
      check('invariant', 'label', label, ['a non-empty string, or a function', aName[1]]);
    check('invariant', 'the rule', holds, aFunction);
    const name = label ? `The invariant '${label as string}'` : 'An invariant';
    this.#rules.push({ name, holds: holds as Rule['holds'] });
  };

  /** It gives a promise only if a rule does, so that two moves can stay within one tick. */
  check(from = 0): Promise<void> | undefined {
    for (let index = from; index < this.#rules.length; index++) {
      const rule = this.#rules[index]!;
      const verdict = this.#call(rule);
      if (isPromiseLike(verdict)) return this.#await(rule, verdict).then(() => this.check(index + 1));
      judge(rule, verdict);
    }
    return undefined;
  }

  #call({ name, holds }: Rule): unknown {
    try {
      return this.#context.run(holds);
    } catch (cause) {
      throw blame(`${name} failed`, cause);
    }
  }

  async #await(rule: Rule, verdict: PromiseLike<unknown>): Promise<void> {
    let timer: ReturnType<typeof setTimeout> | undefined;
    const late = new Promise((_, reject) => {
      const message = `${rule.name} has not ended after stepTimeoutMs. Nothing moves while it runs`;
      timer = setTimeout(() => reject(new Runaway(message)), this.#timeoutMs);
    });
    try {
      judge(rule, await Promise.race([verdict, late]));
    } catch (cause) {
      throw blame(`${rule.name} failed`, cause);
    } finally {
      clearTimeout(timer);
    }
  }
}

function judge({ name }: Rule, verdict: unknown): void {
  if (verdict === false) throw new Violation(`${name} returned false`);
}
