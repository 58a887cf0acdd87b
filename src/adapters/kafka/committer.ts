import { setTimeout as delay } from 'node:timers/promises';
import type { SuspectStore } from '../../broker/adapter.js';
import { committedOffsets } from './client.js';
import { promised, type KafkaConsumer } from './driver.js';
import { readHistory, type Partition } from './partition.js';

/** A broker takes 4 KB of text beside an offset. */
const MAX_SUSPECTS = 50;

/** Commits what the partitions have finished, one request at a time, so that no commit overtakes a later one. */
export class Committer implements SuspectStore {
  readonly #consumer: KafkaConsumer;
  readonly #partitions: ReadonlyMap<string, Partition>;
  readonly #span: number;
  readonly #signal: AbortSignal;
  /** A count does not say which partition its message is in, so it goes with each that may have it. */
  readonly #suspects = new Map<string, number>();
  #open: Promise<Error | undefined> | undefined;

  /** @param span How many messages a member may read past its commits. */
  constructor(
    consumer: KafkaConsumer,
    partitions: ReadonlyMap<string, Partition>,
    span: number,
    signal: AbortSignal,
  ) {
    this.#span = span;
    this.#consumer = consumer;
    this.#partitions = partitions;
    this.#signal = signal;
  }

  get isBusy(): boolean {
    return this.#open !== undefined;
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
    await this.#readHistories();
    const suspects = [...this.#suspects].slice(-MAX_SUSPECTS);
    const due = [...this.#partitions.values()].flatMap((partition) => partition.due(suspects) ?? []);
    if (due.length === 0) return;
    const commits = due.map(({ commit }) => commit);
    await promised((done) => this.#consumer.commitCb(commits, done));
    for (const { confirm } of due) confirm();
  }

  /** Looks up the past of each partition whose first message has come. */
  async #readHistories(): Promise<void> {
    const fresh = [...this.#partitions.values()].filter(({ start, arrived }) => !start && arrived.length > 0);
    if (fresh.length === 0) return;
    const commits = await committedOffsets(
      this.#consumer,
      fresh.map(({ place }) => place),
    );
    for (const [index, partition] of fresh.entries()) {
      const { readers, suspects } = readHistory(commits[index]?.metadata);
      const { offset } = partition.arrived[0]!;
      const { highOffset } = this.#consumer.getWatermarkOffsets(
        partition.place.topic,
        partition.place.partition,
      );
      const until = Math.min(offset + this.#span, Math.max(highOffset, offset + 1));
      partition.start = { offset, until, deaths: readers };
      for (const [id, count] of suspects)
        this.#suspects.set(id, Math.max(count, this.#suspects.get(id) ?? 0));
    }
  }
}
