import type { ListenerRecord, Store } from '../adapters/sqlite/records.js';
import { BusWarning } from '../bus/errors.js';
import { messageOf } from '../support/message-of.js';
import { MAX_FAILURES, type FailureLog } from './failure-log.js';
import type { Roster } from './roster.js';

interface Parts {
  readonly roster: Roster;
  readonly failures: FailureLog;
  readonly now: () => number;
  readonly warn: (warning: BusWarning) => void;
}

/** A write is what applies the retention, so one is made this often even if nothing has changed. */
const MAX_QUIET_MS = 3_600_000;

/** Keeps the store up to date, one write at a time. What a write fails to save goes into the next. */
export class Recorder {
  /** Why the last write failed, if it did. */
  problem: string | undefined;
  readonly #store: Store;
  readonly #parts: Parts;
  /** The listeners that the store holds as registered. Unknown at first, and after a fault. */
  #saved: Set<ListenerRecord> | undefined;
  #savedAt = 0;
  #restored = false;
  #writing: Promise<void> | undefined;

  constructor(store: Store, parts: Parts) {
    this.#store = store;
    this.#parts = parts;
  }

  /** Starts a write, unless one is under way. It never rejects. */
  save(): Promise<void> {
    return (this.#writing ??= this.#write()
      .catch((error: unknown) => this.#report(error))
      .finally(() => (this.#writing = undefined)));
  }

  /** Saves everything up to now. */
  async flush(): Promise<void> {
    await this.#writing;
    await this.save();
  }

  async #write(): Promise<void> {
    const { roster, failures: log, now } = this.#parts;
    const saved = this.#saved;
    const live = new Set(roster.records());
    const registered = [...live].filter((record) => !saved?.has(record));
    const removed = [...(saved ?? [])].filter((record) => !live.has(record));

    if (!this.#restored) {
      // A write comes first, since it is what applies the retention.
      await this.#store.write({ time: now(), complete: false, registered: [], removed: [], failures: [] });
      log.restore(await this.#store.failures(MAX_FAILURES));
      this.#restored = true;
    }
    const failures = log.takeUnsaved();
    const changes = registered.length + removed.length + failures.length;
    if (saved && changes === 0 && now() - this.#savedAt < MAX_QUIET_MS) return;
    try {
      await this.#store.write({ time: now(), complete: !saved, registered, removed, failures });
    } catch (error) {
      log.putBack(failures);
      throw error;
    }
    this.#saved = live;
    this.#savedAt = now();
    this.problem = undefined;
  }

  #report(cause: unknown): void {
    const problem = messageOf(cause);
    this.#saved = undefined;
    if (problem === this.problem) return;
    this.problem = problem;
    const message = `${problem}. Delivery goes on, and the monitor will keep trying`;
    this.#parts.warn(new BusWarning('store', message, { cause }));
  }
}
