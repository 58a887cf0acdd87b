import type { GroupRecord, GroupState, LaneMessage, Lanes, QueueDepth } from '../../../broker/adapter.js';
import { Batches } from './batches.js';
import { NO_LINE, type Database, type Entry } from './database.js';
import { GroupLocks } from './group-locks.js';
import { notify } from './notices.js';
import { append, declareGroup, findGroup, laneRange, type NewEntry } from './rows.js';

interface Addition extends NewEntry {
  /** Called with the stored entry, before any other member can take it. */
  readonly claim: ((entry: Entry) => Promise<unknown>) | undefined;
}

/** One group's record and lanes, as one connection reaches them. */
export class Group implements Lanes {
  readonly locks: GroupLocks;
  readonly additions = new Batches((added: Addition[]) => this.#store(added));
  #failure: unknown;

  constructor(
    readonly database: Database,
    readonly name: string,
  ) {
    this.locks = new GroupLocks(database.name, name);
  }

  /** Wakes the members that read this lane, or with none has all of them read the state again. */
  notify(lane?: string): void {
    notify(this.database.name, { group: this.name, lane });
  }

  async read(): Promise<GroupState> {
    const { announcements } = await this.locks.census();
    const row = await this.database.read((tx) => findGroup(tx, this.name));
    return { record: row?.record, members: announcements };
  }

  save({ revision, text, ordered }: GroupRecord): Promise<boolean> {
    return this.database.write(async (tx) => {
      const row = await declareGroup(tx, this.name);
      if (revision !== (row.record?.revision ?? 0) + 1) return false;
      await tx.objectStore('groups').put({ ...row, record: { revision, text, ordered } });
      this.notify();
      return true;
    });
  }

  add(lane: string, message: LaneMessage, claim?: Addition['claim']): Promise<void> {
    return this.additions.add({ lane, line: message.line ?? NO_LINE, message, claim });
  }

  async depth(lane: string): Promise<QueueDepth> {
    const { claims } = await this.locks.census();
    const out = claims.filter((claim) => claim.lane === lane).length;
    return this.database.read(async (tx) => {
      const range = laneRange((await findGroup(tx, this.name))?.id ?? 0, lane);
      const store = tx.objectStore('entries');
      const [size, oldest] = await Promise.all([store.count(range), store.get(range)]);
      const unacknowledged = Math.min(out, size);
      return {
        waiting: size - unacknowledged,
        unacknowledged,
        ...(oldest && { oldestAgeMs: Math.max(0, Date.now() - oldest.time) }),
      };
    });
  }

  remove(lane: string): Promise<void> {
    return this.database.write(async (tx) => {
      const row = await findGroup(tx, this.name);
      if (row) await tx.objectStore('entries').delete(laneRange(row.id, lane));
    });
  }

  async #store(added: Addition[]): Promise<void> {
    // After a failure, a later message of a line would overtake the one that was not stored.
    if (this.#failure) throw this.#failure;
    const store = async (): Promise<unknown> => {
      const entries = await this.database.write(async (tx) => {
        const row = await declareGroup(tx, this.name);
        for (const lane of new Set(added.map(({ lane }) => lane))) this.notify(lane);
        return append(tx, row, added);
      });
      return Promise.all(entries.flatMap((entry, index) => added[index]!.claim?.(entry) ?? []));
    };
    try {
      await (added.some(({ claim }) => claim) ? this.locks.inTurn(store) : store());
    } catch (error) {
      throw (this.#failure = error);
    }
  }
}
