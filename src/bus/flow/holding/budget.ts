import type { Unsubscribable } from 'rxjs';
import { List } from '../../../support/list.js';
import type { Backlog } from '../../lifecycle/backlog.js';

/** Ends a kept value's hold on its events. The value stays in its operator. */
type LetGo = () => void;

/**
 * What stock operators keep with no work running for it, on one bus. Waiting would not move it, so it gets a
 * quarter of the backlog, and past that the oldest is let go.
 */
export class Budget {
  readonly #kept = { asleep: new List<LetGo>(), timer: new List<LetGo>() };
  readonly #backlog: Backlog;

  constructor(backlog: Backlog) {
    this.#backlog = backlog;
  }

  add(kind: 'asleep' | 'timer', letGo: LetGo): Unsubscribable {
    return this.#kept[kind].push(letGo);
  }

  /** @param isAwaited A producer waits, and would soon have to wait a timer out. So what a timer keeps counts too. */
  enforce(isAwaited: boolean): void {
    const { held, limit, halfFull } = this.#backlog;
    const { asleep, timer } = this.#kept;
    const share = limit / 4;
    while (held.asleep > share && asleep.size > 0) asleep.shift()!();
    while (isAwaited && halfFull && held.asleep + held.timer > share && timer.size > 0) timer.shift()!();
  }
}
