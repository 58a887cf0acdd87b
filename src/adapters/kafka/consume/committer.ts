import { setTimeout as delay } from 'node:timers/promises';
import type { SuspectStore } from '../../../broker/adapter.js';
import type { Bookmark } from '../bookmark.js';
import type { Commit } from '../driver.js';
import type { Partition } from './partition.js';

/** They share 4 KB of text beside an offset with the list of finished messages. */
const MAX_SUSPECTS = 50;

/** Commits what the partitions have finished, one request at a time, so that no commit overtakes a later one. */
export class Committer implements SuspectStore {
  /** How many messages have finished since the last commit. A crash would repeat them. */
  unsaved = 0;
  readonly #partitions: ReadonlyMap<string, Partition>;
  readonly #store: (commits: Commit[]) => Promise<void>;
  readonly #signal: AbortSignal;
  /** A count does not say which partition its message is in, so it goes with each that may have it. */
  readonly #suspects = new Map<string, number>();
  #open: Promise<Error | undefined> | undefined;

  constructor(
    partitions: ReadonlyMap<string, Partition>,
    store: (commits: Commit[]) => Promise<void>,
    signal: AbortSignal,
  ) {
    this.#partitions = partitions;
    this.#store = store;
    this.#signal = signal;
  }

  get isBusy(): boolean {
    return this.#open !== undefined;
  }

  /** Takes over the counts that a partition's earlier readers left. */
  inherit({ suspects }: Bookmark): void {
    for (const [id, count] of suspects) this.#suspects.set(id, Math.max(count, this.#suspects.get(id) ?? 0));
  }

  /** Commits all that is due now. If that fails it resolves to the error, and it stays due. */
  async commit(): Promise<Error | undefined> {
    while (this.#open) await this.#open;
    return (this.#open = this.#send()
      .catch((error: Error) => error)
      .then((error) => {
        this.#open = undefined;
        return error ?? undefined;
      }));
  }

  /** A commit is refused until a rebalance that is under way has ended. */
  async insist(): Promise<void> {
    while ((await this.commit()) && !this.#signal.aborted) await delay(100);
  }

  async raise(id: string): Promise<number> {
    const count = (this.#suspects.get(id) ?? 0) + 1;
    this.#suspects.delete(id);
    this.#suspects.set(id, count);
    await this.insist();
    return count;
  }

  async clear(id: string): Promise<void> {
    if (this.#suspects.delete(id)) await this.insist();
  }

  async #send(): Promise<void> {
    const { unsaved } = this;
    const suspects = [...this.#suspects].slice(-MAX_SUSPECTS);
    const due = [...this.#partitions.values()].flatMap((partition) => {
      const commit = partition.due(suspects);
      return commit ? [{ partition, commit }] : [];
    });
    if (due.length > 0) await this.#store(due.map(({ commit }) => commit));
    for (const { partition, commit } of due) partition.confirm(commit);
    this.unsaved -= unsaved;
  }
}
