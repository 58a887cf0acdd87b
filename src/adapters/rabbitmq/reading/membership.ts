import { setTimeout as delay } from 'node:timers/promises';
import type { Group } from '../group/group.js';
import type { Inbox, Taken } from '../group/inbox.js';
import type { Seat, State, StateLog } from '../group/state-log.js';
import type { Source } from '../topology.js';
import { Reader, type ReaderOptions } from './reader.js';

/** How often a member checks that the next one is alive. */
const WATCH_MS = 500;

const without = (state: State, gone: readonly string[]): State => ({
  ...state,
  members: Object.fromEntries(Object.entries(state.members).filter(([id]) => !gone.includes(id))),
});

/** A connection's seat in its group, and its readers. */
export class Membership {
  readonly #inbox: Inbox;
  readonly #maxHoldMs: number;
  readonly #readers = new Map<Reader, Source>();
  #seat: Seat = { reads: [], keeps: [] };
  #hasLeft = false;

  constructor(
    readonly group: Group,
    readonly log: StateLog,
    inbox: Inbox,
    maxHoldMs: number,
  ) {
    this.#inbox = inbox;
    this.#maxHoldMs = maxHoldMs;
    inbox.count = (source) => this.#count(source);
  }

  get seat(): Seat {
    return this.#seat;
  }

  /** The seats of the members that come before this one in the ring, or of all the others. */
  others(which: 'all' | 'earlier' = 'all'): Seat[] {
    const { id } = this.#inbox;
    const isWanted = (other: string): boolean => (which === 'all' ? other !== id : other < id);
    return Object.entries(this.log.state.members).flatMap(([other, seat]) => (isWanted(other) ? [seat] : []));
  }

  async join(): Promise<void> {
    const dead = await this.#dead();
    await this.#write((state) => this.#seated(without(state, dead)));
    this.#watchNext().catch(this.group.context.lost);
  }

  /** Changes its seat here at once, and resolves when the others can see that. */
  change(parts: Partial<Seat>): Promise<void> {
    this.#seat = { ...this.#seat, ...parts };
    return this.#write((state) => this.#ifChanged(state));
  }

  /** Adds a source to one of its seat's lists. It resolves as `change` does, and a failure ends the connection. */
  enter(list: 'reads' | 'keeps', source: Source): Promise<void> {
    return this.change({ [list]: [...this.#seat[list], source] }).catch(this.group.context.lost);
  }

  /** Undoes one `enter`. */
  strike(list: 'reads' | 'keeps', source: Source): Promise<void> {
    const sources = this.#seat[list];
    return this.change({ [list]: sources.toSpliced(sources.indexOf(source), 1) }).catch(
      this.group.context.lost,
    );
  }

  /** Whether it has seen every record whose `save` has resolved. No message is handed out until it has. */
  get isCurrent(): boolean {
    return this.log.version >= this.#inbox.mustKnow;
  }

  async knowsEnough(): Promise<void> {
    await this.log.bell.until(() => this.isCurrent);
  }

  read(options: ReaderOptions): Reader {
    const reader = new Reader(this.group, this.log, this.#maxHoldMs, options);
    this.#readers.set(reader, options.source);
    void reader.ended.then(() => this.#readers.delete(reader));
    return reader;
  }

  wakeReaders(): void {
    for (const reader of this.#readers.keys()) reader.wake();
  }

  /** Its messages go back first, since the others look for them when they see it go. */
  async leave(): Promise<void> {
    this.#hasLeft = true;
    await Promise.all(Array.from(this.#readers.keys(), (reader) => reader.abandon()));
    await this.#write((state) => without(state, [this.#inbox.id]));
  }

  #seated(state: State): State {
    return { ...state, members: { ...state.members, [this.#inbox.id]: this.#seat } };
  }

  #ifChanged(state: State): State | undefined {
    const isStored = JSON.stringify(state.members[this.#inbox.id]) === JSON.stringify(this.#seat);
    return this.#hasLeft || isStored ? undefined : this.#seated(state);
  }

  /** Only consumers can end a shortage of memory or disk, so they must not wait for a write while it lasts. */
  #write(change: (state: State) => State | undefined): Promise<void> {
    const written = this.log.update(change);
    written.catch(this.group.context.lost);
    return this.group.queues.unlessBlocked(written);
  }

  async #dead(): Promise<string[]> {
    const { state } = this.log;
    const live = await this.group.liveMembers(state);
    return Object.keys(state.members).filter((id) => !live.includes(id));
  }

  /** The members form a ring, so that each death is noticed by one of them. */
  async #watchNext(): Promise<void> {
    const { id } = this.#inbox;
    while (!this.#hasLeft && !this.group.context.signal.aborted) {
      const ids = Object.keys(this.log.state.members).sort();
      const next = ids.find((other) => other > id) ?? ids[0];
      if (next !== undefined && next !== id && !(await this.group.isAlive(next))) {
        const dead = await this.#dead();
        await this.log.update((state) =>
          dead.some((other) => other in state.members) ? without(state, dead) : undefined,
        );
      }
      // Another may have taken it for dead, as when their nodes could not reach each other.
      if (!(id in this.log.state.members)) await this.log.update((state) => this.#ifChanged(state));
      await delay(WATCH_MS, undefined, { ref: false });
    }
  }

  #count(source: Source): Taken {
    let [waiting, unacknowledged] = [0, 0];
    // It may yet begin to share, by a state that is out of date.
    let shares = !this.isCurrent;
    for (const [{ taken }, itsSource] of this.#readers) {
      if (itsSource !== source) continue;
      waiting += taken.waiting;
      unacknowledged += taken.unacknowledged;
      shares ||= taken.shares;
    }
    return { waiting, unacknowledged, shares };
  }
}
