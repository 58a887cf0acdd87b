import type { Connection, Lanes, StoredLetter } from '../adapter.js';
import { entryOf } from '../known/matching.js';
import { decode } from '../wire/codec.js';
import { readNote, writeNote, type ListenerId } from '../wire/note.js';
import { isOpen, SET_ASIDE, type KnownListener } from '../wire/record.js';
import { editRoster } from './edit-roster.js';

/** Sends dead letters back to one group, on one connection. */
export class Replay {
  readonly #connection: Connection;
  readonly #group: string;
  readonly #lanes: Lanes | undefined;
  readonly #entries = new Map<string, KnownListener | undefined>();

  constructor(connection: Connection, group: string) {
    this.#connection = connection;
    this.#group = group;
    this.#lanes = connection.lanes?.(group);
  }

  /** Resolves when the broker has the event. Without lanes, every listener gets it. */
  async send({ body, key: brokerKey, headers, note: text }: StoredLetter, toAll: boolean): Promise<void> {
    const lanes = this.#lanes;
    // `send` takes no headers. Then this throws, and so keeps the letter, if the event is none without them.
    const { key } = decode(body, Date.now, lanes && headers, brokerKey);
    if (!lanes)
      return this.#connection.send({ body: new TextDecoder().decode(body), key, onlyFor: this.#group });
    const { listener, namesakes } = readNote(toAll ? undefined : text);
    const known = await this.#entryOf(lanes, listener);
    const note = writeNote({ listener, namesakes, replayed: true });
    await lanes.add(known?.lane ?? SET_ASIDE, { body, key, headers, note, line: known?.ordered && key });
  }

  /** What went among the events that are set aside is found only when the processes look through those again. */
  async finish(): Promise<void> {
    if ([...this.#entries.values()].includes(undefined))
      await editRoster(this.#lanes!, (roster) => roster.setAside++);
  }

  async #entryOf(lanes: Lanes, listener: ListenerId | undefined): Promise<KnownListener | undefined> {
    const id = JSON.stringify(listener ?? null);
    if (!this.#entries.has(id)) {
      const entry = await editRoster(lanes, (roster) => {
        const known = listener && entryOf(roster.listeners, listener);
        if (known && isOpen(known)) return Object.assign(known, { used: true });
        roster.setAside ||= 1;
        return undefined;
      });
      this.#entries.set(id, entry);
    }
    return this.#entries.get(id);
  }
}
