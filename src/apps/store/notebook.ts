import { noop } from 'rxjs';
import type { ValueStore } from './app-store.js';

/** No app has an empty name, so the host's own values cannot meet an app's. */
const HOST = '';
const FORMAT = 1;

interface Stored<Entry> {
  readonly format: number;
  readonly entries: [string, Entry][];
}

/**
 * Named entries that the host keeps for an app, as one value of the store. They change in memory at once,
 * and writes that overlap are joined. Nothing is written before the stored entries have been read, so a
 * store that fails for a while loses none of them.
 */
export class Notebook<Entry> {
  readonly #entries = new Map<string, Entry>();
  readonly #store: ValueStore;
  readonly #key: string;
  readonly #onFault: (error: unknown) => void;
  /** Names whose entries stay in memory. */
  readonly #unstored = new Set<string>();
  /** Until the stored entries have been read, the names whose stored entries are out of date. */
  #changed: Set<string> | undefined = new Set();
  #written = '';
  #lastTurn: Promise<void> = Promise.resolve();
  #nextWrite: Promise<void> | undefined;
  #failing = false;
  #closed = false;

  /** @param onFault Hears of the first in each run of faults that no caller is told of. */
  constructor(store: ValueStore, key: string, onFault: (error: unknown) => void) {
    this.#store = store;
    this.#key = key;
    this.#onFault = onFault;
  }

  get entries(): ReadonlyMap<string, Entry> {
    return this.#entries;
  }

  /** Whether `entries` has those of the store. */
  get isRead(): boolean {
    return !this.#changed;
  }

  /** Reads the stored entries, unless it has done so. It never rejects. */
  open(): Promise<void> {
    return this.#reported(this.#inTurn(() => this.#read()));
  }

  /** Sets an entry, or deletes it. Resolves when that is in the store. */
  write(name: string, entry: Entry | undefined): Promise<void> {
    if (this.#closed) return Promise.reject(new Error('Nothing can be stored for an app that has stopped'));
    this.#unstored.delete(name);
    this.#changed?.add(name);
    if (entry === undefined) this.#entries.delete(name);
    else this.#entries.set(name, entry);
    return this.#save();
  }

  /** `write`, for a caller that does not wait. */
  note(name: string, entry: Entry | undefined): void {
    if (this.#closed || (entry === undefined && this.isRead && !this.#entries.has(name))) return;
    void this.#reported(this.write(name, entry));
  }

  /** For an entry that changes too often to be worth a write. */
  noteInMemory(name: string, entry: Entry): void {
    if (!this.#unstored.has(name)) this.note(name, undefined);
    this.#changed?.add(name);
    this.#unstored.add(name);
    this.#entries.set(name, entry);
  }

  /**
   * Waits for the writes under way, and repeats one that failed. It never rejects. No write follows, since
   * that could undo those of the next notebook with this key.
   */
  close(): Promise<void> {
    this.#closed = true;
    return this.#reported(this.#save());
  }

  #save(): Promise<void> {
    return (this.#nextWrite ??= this.#inTurn(async () => {
      this.#nextWrite = undefined;
      await this.#read();
      const json = toJson([...this.#entries].filter(([name]) => !this.#unstored.has(name)));
      if (json !== this.#written) await this.#store.setValue(HOST, this.#key, json);
      this.#written = json;
    }));
  }

  async #read(): Promise<void> {
    const changed = this.#changed;
    if (!changed) return;
    const json = (await this.#store.getValue(HOST, this.#key)) ?? toJson([]);
    const { format, entries } = JSON.parse(json) as Stored<Entry>;
    if (format !== FORMAT) throw new Error(`a newer Headgate wrote them, in format ${format}`);
    for (const [name, entry] of entries) if (!changed.has(name)) this.#entries.set(name, entry);
    this.#written = json;
    this.#changed = undefined;
  }

  #inTurn(work: () => Promise<void>): Promise<void> {
    const done = this.#lastTurn.then(work);
    this.#lastTurn = done.catch(noop);
    return done;
  }

  #reported(work: Promise<void>): Promise<void> {
    return work.then(
      () => void (this.#failing = false),
      (error: unknown) => {
        if (!this.#failing) this.#onFault(error);
        this.#failing = true;
      },
    );
  }
}

const toJson = (entries: [string, unknown][]): string =>
  JSON.stringify({ format: FORMAT, entries } satisfies Stored<unknown>);
