import type { BrokerContext } from '../../context.js';
import { idOf } from '../../wire/note.js';
import type { Changes } from '../changes.js';
import type { LetterWriter } from './letter-writer.js';
import type { Message, Part } from '../message.js';
import type { OpenMessages } from '../open-messages.js';
import type { Suspects } from './suspects.js';

/** How long a suspect waits for the others to finish, and they for it. A handler may wait for another event. */
const ALONE_MS = 60_000;

const KILLS_ITS_PROCESS = 'The process ended each time that this message ran alone';

const isRunning = ({ parts }: Message): boolean => parts.some(({ handover }) => handover.isRunning);

/** The copies that a broker itself puts in lanes are all alike, and each needs a count of its own. */
const inLane = ({ lane, incoming }: Message, stage: unknown): unknown =>
  lane === undefined || incoming.note !== undefined ? stage : [lane, stage];

interface Peers {
  readonly suspects: Suspects;
  readonly open: OpenMessages;
  readonly letters: LetterWriter;
  readonly changes: Changes;
}

/**
 * Finds the message that kills its process. One that keeps coming back with no outcome is a suspect, and runs
 * alone: when it begins, and again when it reaches a handler later, as after a window. Meanwhile no other
 * handler starts.
 */
export class Isolation {
  /** A suspect has its turn, or waits for the running handlers so that it can. */
  isActive = false;
  readonly #context: BrokerContext;
  readonly #peers: Peers;
  #accused: Message | undefined;
  /** Suspects that wait for a turn at their handler, and the others that wait for a turn to end. */
  readonly #wantTurn = new Map<Part, object>();
  readonly #stopped = new Set<Part>();
  /** Where each suspect has had a turn: at its handler, or at a `gate` in its pipe. */
  readonly #turns = new WeakMap<Part, Set<object>>();
  readonly #cleared = new WeakSet<Message>();

  constructor(context: BrokerContext, peers: Peers) {
    this.#context = context;
    this.#peers = peers;
  }

  isSuspect(message: Message): boolean {
    return (
      this.#peers.suspects.includes(message.incoming) &&
      message.state !== 'lost' &&
      !this.#cleared.has(message)
    );
  }

  /** It came back for a cause that this process knows. */
  clear(message: Message): void {
    this.#cleared.add(message);
  }

  /** Whether the part's handler may start now. If not, the part is resumed later. */
  admits(part: Part, place: object): boolean {
    const { message } = part;
    if (message === this.#accused) return !!this.#turnsOf(part).add(place);
    const hadTurn = !!this.#turns.get(part)?.has(place);
    if (this.isSuspect(message) && !part.failed && !hadTurn) {
      this.#wantTurn.set(part, place);
      this.#peers.changes.announce();
      return false;
    }
    // A value of several suspects that cannot be taken apart runs in the turn of the last.
    if (!this.isActive || (this.#accused && hadTurn)) return true;
    this.#stopped.add(part);
    return false;
  }

  /** Gives the next turn at a handler, if a part waits for one. */
  poll(): void {
    if (this.isActive) return;
    for (const [part, place] of this.#wantTurn) {
      this.#wantTurn.delete(part);
      if (!part.isLive) continue;
      // Each turn has a count of its own, or outliving one would clear the deaths of the next.
      const turn = this.#turnsOf(part).size + 1;
      return void this.#alone(part.message, [idOf(part.recipient), turn], (deaths) => {
        // It counts even if another event behind the same value has to wait, or the two would take turns for ever.
        this.#turnsOf(part).add(place);
        if (!deaths) return part.handover.resume();
        void this.#peers.letters
          .buryPart(part, KILLS_ITS_PROCESS, deaths)
          .then(() => part.handover.withdraw('waiting'));
      });
    }
  }

  /** `begin` is not called if the message has gone back by the time of its turn. */
  beginAlone(message: Message, begin: (verdict?: { error: string; attempts: number }) => void): void {
    void this.#alone(message, undefined, (deaths) => {
      if (message.state !== 'taken') return;
      if (!deaths) this.#context.stats.suspects++;
      begin(deaths ? { error: KILLS_ITS_PROCESS, attempts: deaths } : undefined);
    });
  }

  #turnsOf(part: Part): Set<object> {
    if (!this.#turns.has(part)) this.#turns.set(part, new Set());
    return this.#turns.get(part)!;
  }

  async #alone(suspect: Message, stage: unknown, run: (deaths?: number) => void): Promise<void> {
    const { suspects, open, changes } = this.#peers;
    const isHere = (): boolean => suspect.state === 'taken' || suspect.state === 'open';
    this.isActive = true;
    await changes.until(() => !isHere() || !open.toArray().some(isRunning), ALONE_MS);
    const deaths = isHere() ? await suspects.accuse(suspect.incoming, inLane(suspect, stage)) : undefined;
    this.#accused = deaths ? undefined : suspect;
    run(deaths);
    await Promise.resolve();
    // The next event of its key must not begin before a killer is a dead letter, nor a copy before it has left.
    const isOnItsWay = (): boolean =>
      suspect.parts.length === 0 && (suspect.state === 'open' || suspect.state === 'answering');
    await changes.until(() => !isRunning(suspect) && !isOnItsWay(), ALONE_MS);
    this.#accused = undefined;
    await suspects.acquit();
    this.isActive = false;
    for (const part of this.#stopped) {
      this.#stopped.delete(part);
      if (part.isLive) part.handover.resume();
    }
    changes.announce();
  }
}
