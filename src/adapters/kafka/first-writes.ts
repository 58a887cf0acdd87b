import type { KafkaError, Place } from './driver.js';
import type { KafkaRecord } from './record.js';

/** Where the broker put a record, or why it did not. */
export type Report = Required<Place> | KafkaError;

const lineOf = ({ partition, key }: KafkaRecord): number | string => partition ?? String(key);

/**
 * Keeps each key's order in one topic until every partition knows the producer. Before that, a partition takes
 * any batch for the first, also one that follows a refused batch (KAFKA-15591). So a key's first record goes
 * alone, and the others wait until it is stored.
 */
export class FirstWrites {
  readonly #count: number;
  readonly #partitions = new Set<number>();
  readonly #stored = new Set<number | string>();
  readonly #underWay = new Map<number | string, Promise<Report>>();

  /** @param count How many partitions the topic has. */
  constructor(count: number) {
    this.#count = count;
  }

  /** What the record must wait for, if anything. */
  before(record: KafkaRecord): Promise<unknown> | undefined {
    return this.#underWay.size > 0 ? this.#underWay.get(lineOf(record)) : undefined;
  }

  /** Takes note of a record that has been sent. */
  follow(record: KafkaRecord, reported: Promise<Report>): void {
    if (this.#partitions.size >= this.#count) return;
    const line = lineOf(record);
    if (this.#stored.has(line)) return;
    this.#underWay.set(line, reported);
    // This runs just before those that wait, so no new record comes between.
    void reported.then((report) => {
      this.#underWay.delete(line);
      if ('message' in report) return;
      this.#stored.add(line);
      if (this.#partitions.add(report.partition).size >= this.#count) this.#stored.clear();
    });
  }
}
