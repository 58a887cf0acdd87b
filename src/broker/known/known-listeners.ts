import type { GroupState } from '../adapter.js';
import type { Session } from '../connection/session.js';
import type { BrokerContext } from '../context.js';
import {
  isOpen,
  readCopies,
  readRoster,
  writeRoster,
  type Announcement,
  type Copy,
  type Described,
  type KnownListener,
  type Roster,
} from '../wire/record.js';
import { idOf } from '../wire/note.js';
import { Absences } from './absences.js';
import { answersTo, covers, entryOf } from './matching.js';
import type { RecordKeeper } from './record-keeper.js';
import { addEntry, endEntry, enrol, isSpareNamesake, retire } from './roster-edits.js';

/** A listener whose lane is about to get a message. If the group does not know it, `isEnded` says how to enter it. */
export interface LaneUse extends Described {
  readonly lane?: string | undefined;
  readonly isEnded?: boolean;
}

interface Hooks {
  /** The listeners of this process that the group should know. */
  readonly copies: () => Copy[];
  /** The roster is another, or a listener has been retired. */
  readonly changed: () => void;
}

/**
 * This process's view of the group's list of listeners, and its part in keeping the list true.
 *
 * A process announces its listeners before it reads the others', and a save fails if the record has changed
 * since that read. So no listener is ended on the word of a process that has not seen a newcomer who has it.
 */
export class KnownListeners {
  /** As stored. It is replaced, and never edited. */
  roster = readRoster(undefined);
  readonly #context: BrokerContext;
  readonly #hooks: Hooks;
  readonly #absences: Absences;
  readonly #member = crypto.getRandomValues(new Uint32Array(2)).join('-');
  #broker:
    | { session: Session; keeper: RecordKeeper; announced?: string; syncing?: Promise<void> | undefined }
    | undefined;
  #state: GroupState = { record: undefined, members: [] };
  #others: Copy[] = [];
  /** The lanes that were there when this process first joined, and whose listeners it has never had. */
  #inherited: Set<string> | undefined;
  #retiring: Described[] = [];
  /** `undefined` stands for the lane of what is set aside. */
  #uses: (LaneUse | undefined)[] = [];
  #isStale = false;
  /** What the record was last found to agree with. Most news is only of pauses and retries, and needs no second look. */
  #agreedOn: string | undefined;

  constructor(context: BrokerContext, hooks: Hooks) {
    this.#context = context;
    this.#hooks = hooks;
    this.#absences = new Absences(context, () => {
      this.#agreedOn = undefined;
      this.update();
    });
  }

  /** Whether the record has all that this process has to say. */
  get isSettled(): boolean {
    return !this.#broker?.syncing;
  }

  /** Resolves when the group knows this process's listeners. */
  async join(session: Session, keeper: RecordKeeper): Promise<void> {
    this.#state = { record: undefined, members: [] };
    this.#broker = { session, keeper };
    await this.#startSync(true);
    if (session.error) throw session.error;
  }

  /** The connection is over, so the group no longer runs as far as this process can tell. */
  leave(): void {
    this.#broker = undefined;
    this.#uses = [];
    this.#absences.watch([]);
  }

  /** Takes news from the broker. */
  see(state: GroupState): void {
    if (!this.#broker) return;
    this.#adopt(state);
    this.update();
  }

  /** Tells the group of a change in this process. */
  update(): void {
    void this.#startSync(false);
  }

  /** A listener was removed by choice. */
  retire(listener: Described): void {
    if (!entryOf(this.roster.listeners, listener) && this.isSettled) return;
    this.#retiring.push(listener);
    this.update();
  }

  /** Takes back the retirement of a listener that this one replaces. Returns whether one of its name was under way. */
  reinstate(listener: Described): boolean {
    const wasRetiring = this.#retiring.some((gone) => answersTo(gone, listener));
    this.#retiring = this.#retiring.filter((gone) => !covers(listener, gone));
    return wasRetiring;
  }

  /** Whether events should still be left for it. */
  takesEvents(known: KnownListener): boolean {
    if (!isOpen(known)) return false;
    return (
      !this.#retiring.some((gone) => covers(gone, known)) ||
      this.#others.some((copy) => answersTo(copy, known))
    );
  }

  /** Resolves when the record says that the lane is in use, or the connection has ended. */
  async use(listener: LaneUse | undefined): Promise<void> {
    this.#uses.push(listener);
    await this.#startSync(false);
  }

  #startSync(isJoining: boolean): Promise<void> | undefined {
    const broker = this.#broker;
    if (!broker) return undefined;
    this.#isStale = true;
    return (broker.syncing ??= (async (): Promise<void> => {
      // Listeners that come and go in one turn, as in a reload, make one change or none.
      await Promise.resolve();
      try {
        for (let mustSave = isJoining; this.#isStale && !broker.session.error;) {
          this.#isStale = false;
          if (await this.#sync(mustSave)) mustSave = false;
          else this.#isStale = true;
        }
      } catch (error) {
        broker.session.end(error);
      }
      broker.syncing = undefined;
      this.#hooks.changed();
    })());
  }

  /** Resolves to false if another process saved first. */
  async #sync(mustSave: boolean): Promise<boolean> {
    const broker = this.#broker!;
    const { session, keeper } = broker;
    const own = this.#hooks.copies();
    const [retiring, uses] = [[...this.#retiring], [...this.#uses]];
    const text = JSON.stringify({ member: this.#member, listeners: own } satisfies Announcement);
    if (text !== broker.announced) await session.call(() => keeper.announce((broker.announced = text)));

    if (!mustSave && retiring.length + uses.length === 0 && this.#facts(own) === this.#agreedOn) return true;

    let facts = this.#facts(own);
    const edited = (): Roster => this.#edit(own, retiring, uses);
    if (mustSave || JSON.stringify(edited()) !== this.#state.record?.text) {
      this.#adopt(await session.call(() => keeper.read()));
      this.#inherited ??= new Set(this.roster.listeners.map(({ lane }) => lane));
      const [roster, state] = [edited(), this.#state];
      facts = this.#facts(own);
      const emptied = await this.#prune(roster, session, keeper);
      const record = writeRoster(roster, state.record);
      const isSame = record.text === state.record?.text;
      if (mustSave || !isSame) {
        // A broker that is full takes no record, from any process. It can be emptied only if they may join without one.
        const isSaved = await session
          .call(() => keeper.save(record))
          .catch((error: unknown) => (isSame && !session.error ? undefined : Promise.reject(error)));
        if (isSaved === false) return false;
        if (isSaved) this.#adopt({ record, members: this.#state.members });
        for (const lane of emptied) await session.call(() => keeper.remove(lane));
      }
    }
    this.#agreedOn = facts;
    this.#retiring = this.#retiring.filter((gone) => !retiring.includes(gone));
    this.#uses.splice(0, uses.length);
    const live = [...own, ...this.#others];
    this.#absences.watch(this.roster.listeners.filter((known) => isAbsent(known, live)));
    return true;
  }

  #facts(own: Copy[]): string {
    const live = [...own, ...this.#others];
    return JSON.stringify([
      this.#state.record?.revision,
      live.map((copy) => [idOf(copy), copy.patterns, copy.formerly, copy.ordered]),
    ]);
  }

  #edit(own: Copy[], retiring: Described[], uses: (LaneUse | undefined)[]): Roster {
    const roster = readRoster(this.#state.record);
    const live = [...own, ...this.#others];
    const now = this.#context.scheduler.now();
    for (const copy of own) enrol(roster, copy, live, now);
    for (const copy of retiring) retire(roster, copy, live, now);
    for (const known of roster.listeners) {
      if (known.ordered && this.#broker?.keeper.follows) known.used = true;
      if (own.some((copy) => answersTo(copy, known))) this.#inherited?.delete(known.lane);
      if (isOpen(known) && this.#inherited?.has(known.lane) && isSpareNamesake(known, own, live))
        endEntry(known, now);
    }
    for (const use of uses) {
      if (!use) roster.setAside ||= 1;
      else
        (
          entryFor(roster, use) ?? Object.assign(addEntry(roster, use), use.isEnded && { endedAt: now })
        ).used = true;
    }
    this.#absences.record(roster, (known) => isAbsent(known, live));
    return roster;
  }

  /** Takes out the entries that ended long ago and have nothing left, and returns the lanes to remove. */
  async #prune(roster: Roster, session: Session, keeper: RecordKeeper): Promise<string[]> {
    const longAgo = this.#context.scheduler.now() - PRUNE_AFTER_MS;
    const emptied: string[] = [];
    for (const known of roster.listeners.filter((entry) => !isOpen(entry))) {
      if (known.used) {
        if (known.endedAt! > longAgo) continue;
        const { waiting, unacknowledged } = await session.call(() => keeper.depth(known.lane));
        if (waiting !== 0 || unacknowledged) continue;
        emptied.push(known.lane);
      }
      roster.listeners = roster.listeners.filter((other) => other !== known);
    }
    return emptied;
  }

  #adopt({ record, members }: GroupState): void {
    const isNewer = (record?.revision ?? 0) > (this.#state.record?.revision ?? 0);
    if (isNewer || !this.#state.record) this.roster = readRoster(record);
    this.#state = { record: isNewer ? record : this.#state.record, members };
    this.#others = readCopies(this.#state, this.#member);
    this.#hooks.changed();
  }
}

/** A process that has not yet heard of an entry's end may still add to its lane. This is far longer than that takes. */
const PRUNE_AFTER_MS = 600_000;

const isAbsent = (known: KnownListener, live: readonly Copy[]): boolean =>
  isOpen(known) && !live.some((copy) => covers(copy, known));

/** The entry whose lane gets a message that is left for this listener. */
export const entryFor = ({ listeners }: Roster, use: LaneUse): KnownListener | undefined =>
  listeners.find(({ lane }) => lane === use.lane) ?? entryOf(listeners, use);
