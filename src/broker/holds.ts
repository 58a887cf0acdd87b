import { Alarm } from '../support/alarm.js';
import { List, type Link } from '../support/list.js';
import type { LinkParts } from './connection/connector.js';

/** A message that a window or a batch holds. */
export interface Holder {
  /** Its place among the messages that this process has taken. */
  readonly sequence: number;
  /** From now on no batch may hold it, and a window no longer keeps it unacknowledged. */
  endHold(): void;
}

export interface Hold {
  readonly holder: Holder;
  readonly deadline: number;
}

/** Keeps the held messages within `maxHeld` and `maxHoldMs`, by ending the oldest holds. */
export class Holds {
  /** Whether all that came after a held message counts as held too. */
  countsSpan = false;
  readonly #parts: LinkParts;
  /** They share one limit, so the first is the next to pass it. */
  readonly #line = new List<Hold>();
  readonly #alarm: Alarm;

  constructor(parts: LinkParts) {
    this.#parts = parts;
    this.#alarm = new Alarm(parts.clock, (now) => this.enforce(now));
  }

  add(holder: Holder): Link<Hold> {
    const { clock, settings } = this.#parts;
    const deadline = clock.now() + settings.maxHoldMs;
    this.#alarm.ringBy(deadline);
    return this.#line.push({ holder, deadline });
  }

  remove(hold: Link<Hold>): void {
    hold.unsubscribe();
    if (this.#line.size === 0) this.#alarm.clear();
  }

  enforce(now = this.#parts.clock.now()): void {
    const { settings, stats } = this.#parts;
    for (let first; (first = this.#line.first);) {
      const { holder, deadline } = first.value;
      const count = this.countsSpan ? stats.received - holder.sequence : stats.held;
      if (count <= settings.maxHeld && deadline > now) return this.#alarm.ringBy(deadline);
      this.remove(first);
      holder.endHold();
    }
  }
}
