import { noop, type Subscription } from 'rxjs';
import type {
  Consumer,
  ConsumerContext,
  IncomingMessage,
  LaneMessage,
  LaneReader,
  Member,
} from '../../../broker/adapter.js';
import { Batches } from './batches.js';
import { keyOf, NO_LINE, QUEUE, type Entry, type GroupRow, type Transaction } from './database.js';
import type { Census } from './group-locks.js';
import type { Group } from './group.js';
import { LaneScan } from './lane-scan.js';
import { noticesOf, type Notice } from './notices.js';
import { declareGroup, getGroup } from './rows.js';
import { Seat } from './seat.js';

/**
 * One member of a group. It takes a census and then reads, both in its turn. Another member removes an entry
 * before it gives up its claim, so an entry that is unclaimed in the census and then found is really free.
 */
export class GroupConsumer implements Consumer {
  readonly member: Member = {
    announce: (text) => this.#seat.announce(text).then(() => this.group.notify()),
    open: (lane, ready) => this.#open(lane, ready),
    hold: (lane, message) => this.#hold(lane, message),
  };
  readonly #seat: Seat;
  readonly #notices: Subscription;
  readonly #scans = new Map<string, LaneScan>();
  /** Whom to tell when a lane may have more. */
  readonly #readers = new Map<string, () => void>();
  /** The ids of the entries that this member has out. */
  readonly #out = new Set<number>();
  readonly #acks = new Batches((entries: Entry[]) => this.#remove(entries));
  readonly #looks = new Batches(() => this.#inTurn(async () => []));
  /** The state that `changed` was last called with. */
  #told = '';
  #releases = 0;
  #isStopped = false;

  constructor(
    private readonly group: Group,
    private readonly context: ConsumerContext,
    private readonly lost: (error: unknown) => void,
  ) {
    this.#seat = new Seat(group.locks, () => {
      this.#hear({});
      for (const ready of this.#readers.values()) ready();
    });
    this.#notices = noticesOf(group.database.name).subscribe((notice) => this.#hear(notice));
  }

  join(): Promise<void> {
    const { database, locks, name } = this.group;
    return locks.inTurn(async () => {
      await database.write((tx) => declareGroup(tx, name));
      await this.#seat.join();
    });
  }

  async receive(max: number): Promise<IncomingMessage[]> {
    while (!this.#isStopped) {
      const woken = new Promise<void>((resolve) => this.#readers.set(QUEUE, resolve));
      const messages = await this.#take(QUEUE, max);
      if (messages.length > 0) return messages;
      await woken;
    }
    return [];
  }

  stop(): void {
    this.#isStopped = true;
    this.#readers.get(QUEUE)?.();
  }

  async close(): Promise<void> {
    await this.#acks.idle;
    await this.leave();
  }

  leave(): Promise<void> {
    this.stop();
    this.#notices.unsubscribe();
    return this.#seat.leave();
  }

  #hear({ group = this.group.name, lane }: Notice): void {
    if (group !== this.group.name) return;
    if (lane === undefined) this.#looks.add(undefined).catch(this.lost);
    // A new record can free keys in the queue.
    this.#readers.get(lane ?? QUEUE)?.();
  }

  #open(lane: string, ready: () => void): LaneReader {
    this.#readers.set(lane, ready);
    return {
      take: (max, except) => this.#take(lane, max, except),
      close: () => {
        this.#readers.delete(lane);
        this.#scans.delete(lane);
      },
    };
  }

  async #hold(lane: string, message: LaneMessage): Promise<IncomingMessage> {
    let held: Entry;
    await this.group.add(lane, message, (entry) => this.#claim((held = entry)));
    return this.#messageOf({ entry: held! });
  }

  /** Reports any change of the group's state, and claims the entries that `find` chooses. */
  #inTurn(find: (tx: Transaction, row: GroupRow, census: Census) => Promise<Found[]>): Promise<Found[]> {
    const { database, locks, name } = this.group;
    return locks.inTurn(async () => {
      const census = await locks.census();
      this.#seat.watch(census);
      const [{ record }, found] = await database.read(async (tx) => {
        const row = await getGroup(tx, name);
        return [row, await find(tx, row, census)] as const;
      });
      const state = JSON.stringify([record?.revision, census.announcements]);
      if (state !== this.#told && !this.#notices.closed) {
        this.#told = state;
        this.context.changed({ record, members: census.announcements });
      }
      await Promise.all(found.map(({ entry }) => this.#claim(entry)));
      return found;
    });
  }

  async #take(lane: string, max: number, except: Iterable<string> = []): Promise<IncomingMessage[]> {
    for (;;) {
      const releases = this.#releases;
      const found = await this.#claimFree(lane, max, except);
      if (releases === this.#releases) return found.map((each) => this.#messageOf(each));
      // What came back meanwhile must go out again before the later ones of its line.
      await this.#giveUp(found.map(({ entry }) => entry));
    }
  }

  #claimFree(lane: string, max: number, except: Iterable<string>): Promise<Found[]> {
    return this.#inTurn(async (tx, { id: group, record }, { claims }) => {
      const ordered = record?.ordered ?? [];
      const others = claims.filter((claim) => claim.lane === lane && claim.member !== this.#seat.id);
      const taken = new Set([...this.#out, ...others.map(({ id }) => id)]);
      const keepsLines = lane !== QUEUE || ordered.length > 0;
      const closed = new Set(keepsLines ? [...except, ...others.map(({ line }) => line)] : []);
      closed.delete(NO_LINE);

      if (!this.#scans.has(lane)) this.#scans.set(lane, new LaneScan(group, lane));
      const entries = await this.#scans
        .get(lane)!
        .find(tx, max, (id, line) => !taken.has(id) && !closed.has(line));
      return Promise.all(
        entries.map(async (entry) => ({
          entry,
          behind: lane === QUEUE ? await lanesWithLine(tx, entry, ordered) : undefined,
        })),
      );
    });
  }

  #claim(entry: Entry): Promise<void> {
    this.#out.add(entry.id);
    return this.#seat.claim(entry);
  }

  #messageOf({ entry, behind }: Found): IncomingMessage {
    return {
      ...entry.message,
      behind,
      // Tabs are closed and reloaded all the time, which says nothing about their messages.
      attempt: 1,
      ack: () => this.#acks.add(entry),
      release: () => {
        this.#releases++;
        return this.#giveUp([entry]);
      },
      annotate: (note) => this.#annotate(entry, note),
    };
  }

  /** A full quota costs the count of failures after a reload, which is no reason to drop the connection. */
  #annotate(entry: Entry, note: string): Promise<void> {
    return this.group.database
      .write(async (tx) => {
        const store = tx.objectStore('entries');
        if (await store.getKey(keyOf(entry)))
          await store.put({ ...entry, message: { ...entry.message, note } });
      })
      .catch(noop);
  }

  async #remove(entries: Entry[]): Promise<void> {
    await this.group.database.write(
      (tx) => Promise.all(entries.map((entry) => tx.objectStore('entries').delete(keyOf(entry)))),
      'relaxed',
    );
    for (const { lane, id } of entries) this.#scans.get(lane)?.forget(id);
    // The next acknowledgements need not wait for this, and a tab that closes repeats whatever they still hold.
    const inLines = entries.filter(({ line }) => line !== NO_LINE);
    this.#giveUp(entries, inLines).catch(this.lost);
  }

  /** Ends the claims, and wakes the members that may have waited for those of `awaited`. */
  async #giveUp(entries: Entry[], awaited = entries): Promise<void> {
    for (const entry of entries) {
      this.#out.delete(entry.id);
      this.#seat.unclaim(entry);
    }
    await Promise.all(awaited.map((entry) => this.#seat.whenUnclaimed(entry)));
    for (const lane of new Set(awaited.map(({ lane }) => lane))) this.group.notify(lane);
  }
}

interface Found {
  entry: Entry;
  behind?: string[] | undefined;
}

async function lanesWithLine(
  tx: Transaction,
  { group, line }: Entry,
  lanes: readonly string[],
): Promise<string[] | undefined> {
  if (line === NO_LINE) return undefined;
  const index = tx.objectStore('entries').index('line');
  const keys = await Promise.all(lanes.map((lane) => index.getKey([group, lane, line])));
  return lanes.filter((_, at) => keys[at]);
}
