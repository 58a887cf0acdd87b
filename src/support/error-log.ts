import type { Clock } from './clock.js';
import { messageOf } from './message-of.js';
import { printError } from './report.js';

/** An error that has not come for this long is printed anew. */
const QUIET_MS = 60_000;
const MAX_REMEMBERED = 100;

interface Seen {
  readonly label: string;
  readonly message: string;
  count: number;
  printed: number;
  at: number;
}

/** Prints an error once, and then only how often it came: at each tenfold count, and when it has stopped. */
export class ErrorLog {
  /** The one that came longest ago is first. */
  readonly #seen = new Map<string, Seen>();
  readonly #clock: Clock;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Errors are the same if they have one `source` and one message. */
  print(source: string, label: string, error: unknown): void {
    const at = this.#clock.now();
    this.flush(at - QUIET_MS);
    const message = messageOf(error).slice(0, 200);
    const key = `${source}\n${message}`;
    const seen = this.#seen.get(key) ?? { label, message, count: 0, printed: 1, at };
    this.#seen.delete(key);
    this.#seen.set(key, seen);
    seen.at = at;
    if (++seen.count === 1) printError(label, error);
    else if (seen.count === seen.printed * 10) printCount(seen);
  }

  /** Prints the counts that are owed for errors that last came before `time`, and forgets those. */
  flush(time = Infinity): void {
    for (const [key, seen] of this.#seen) {
      if (seen.at > time && this.#seen.size <= MAX_REMEMBERED) return;
      this.#seen.delete(key);
      if (seen.count > seen.printed) printCount(seen);
    }
  }
}

function printCount(seen: Seen): void {
  seen.printed = seen.count;
  printError(seen.label, `${seen.message} (${seen.count} times)`);
}
