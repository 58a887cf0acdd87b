import type {
  FailureGroupRecord,
  FailureHistory,
  ListenerRecord,
  Store,
} from '../../adapters/sqlite/records.js';
import { BusWarning } from '../../bus/errors.js';
import { messageOf } from '../../support/message-of.js';
import type { FailureGroup } from '../api-types.js';
import type { FailureGroups } from './failures/failure-groups.js';
import { MAX_FAILURES, type FailureLog } from './failures/failure-log.js';
import { groupKeyOf } from '../listener-key.js';
import type { Roster } from './listeners/roster.js';

interface Parts {
  readonly roster: Roster;
  readonly failures: FailureLog;
  readonly groups: FailureGroups;
  readonly now: () => number;
  readonly warn: (warning: BusWarning) => void;
}

/** A write is what applies the retention, so one is made this often even if nothing has changed. */
const MAX_QUIET_MS = 3_600_000;

async function historyOf(store: Store): Promise<FailureHistory> {
  if (store.failureHistory) return store.failureHistory(MAX_FAILURES);
  const failures = await store.failures(MAX_FAILURES);
  return {
    failures,
    groups: failures.map((failure) => ({ ...failure, count: 1, first_time: failure.time })),
  };
}

const byKey = (groups: FailureGroupRecord[]): Map<string, FailureGroupRecord> =>
  new Map(groups.map((group) => [groupKeyOf(group), group]));

function withoutPayload(group: FailureGroup): FailureGroupRecord {
  const { payload: _payload, ...record } = group;
  return record;
}

/** Keeps the store up to date, one write at a time. What a write fails to save goes into the next. */
export class Recorder {
  /** Why the last write failed, if it did. */
  problem: string | undefined;
  /** Whether the failures of earlier processes have been read. */
  restored = false;
  readonly #store: Store;
  readonly #parts: Parts;
  /** The listeners that the store holds as registered. Unknown at first, and after a fault. */
  #saved: Set<ListenerRecord> | undefined;
  #savedAt = 0;
  #savedGroups = new Map<string, FailureGroupRecord>();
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

  async #restore(): Promise<void> {
    const { failures, groups, now } = this.#parts;
    // A write is what applies the retention. A locked file refuses it, and may be readable all the same.
    await this.#store
      .write({ time: now(), complete: false, registered: [], removed: [], failures: [] })
      .catch(() => {});
    const history = await historyOf(this.#store);
    failures.restore(history.failures);
    groups.restore(history.groups);
    this.#savedGroups = byKey(history.groups);
    this.restored = true;
  }

  async #write(): Promise<void> {
    const { roster, failures: log, now } = this.#parts;
    const saved = this.#saved;
    const live = new Set(roster.records());
    if (!this.restored) await this.#restore();

    const groups = byKey(this.#parts.groups.list());
    const failures = log.takeUnsaved();
    const changes = {
      registered: [...live].filter((record) => !saved?.has(record)),
      removed: [...(saved ?? [])].filter((record) => !live.has(record)),
      failures,
      groups: [...groups].flatMap(([key, group]) =>
        saved && this.#savedGroups.get(key) === group ? [] : withoutPayload(group),
      ),
      removedGroups: [...this.#savedGroups].flatMap(([key, group]) =>
        groups.has(key) ? [] : withoutPayload(group),
      ),
    };
    const isQuiet = Object.values(changes).every(({ length }) => length === 0);
    if (saved && isQuiet && now() - this.#savedAt < MAX_QUIET_MS) return;
    try {
      await this.#store.write({ time: now(), complete: !saved, ...changes });
    } catch (error) {
      log.putBack(failures);
      throw error;
    }
    this.#saved = live;
    this.#savedGroups = groups;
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
