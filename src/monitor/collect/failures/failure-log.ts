import type { FailureRecord } from '../../../adapters/sqlite/records.js';
import type { Failure } from '../../api-types.js';
import { describeFailure, payloadOf, type RawFailure } from './describe.js';
import { fairShare } from './fair-share.js';
import { listenerKeyOf } from '../../listener-key.js';

export const MAX_FAILURES = 1000;
/** So that a listener which always fails cannot push out the one failure of another. */
export const MAX_EACH = 50;

/** The recent failures. Turning an error into text is slow, so that waits until they are read. */
export class FailureLog {
  /** Newest first, as is `#unsaved`. */
  #entries: Failure[] = [];
  #unsaved: FailureRecord[] = [];
  #fresh: RawFailure[] = [];
  readonly #freshCounts = new Map<number, number>();

  add(failure: RawFailure): void {
    const { listenerId } = failure.activity;
    const count = this.#freshCounts.get(listenerId) ?? 0;
    // A listener's first failure has room that the others' later ones cannot take.
    const room = count === 0 ? 2 * MAX_FAILURES : MAX_FAILURES;
    if (count >= MAX_EACH || this.#fresh.length >= room) return;
    this.#freshCounts.set(listenerId, count + 1);
    this.#fresh.push(failure);
  }

  /** Adds those of earlier processes, given newest first. */
  restore(earlier: FailureRecord[]): void {
    this.#keep([...this.#entries, ...earlier]);
  }

  /** Newest first. */
  list(): Failure[] {
    if (this.#fresh.length === 0) return this.#entries;
    const fresh = this.#fresh.splice(0).reverse();
    this.#freshCounts.clear();
    const records = fresh.map(describeFailure);
    this.#keepUnsaved([...records, ...this.#unsaved]);
    this.#keep([
      ...records.map((record, index) => ({ ...record, ...payloadOf(fresh[index]!) })),
      ...this.#entries,
    ]);
    return this.#entries;
  }

  /** Those not taken before, oldest first, and without payloads. */
  takeUnsaved(): FailureRecord[] {
    this.list();
    return this.#unsaved.splice(0).reverse();
  }

  /** Gives back what could not be saved. */
  putBack(records: FailureRecord[]): void {
    this.#keepUnsaved([...this.#unsaved, ...[...records].reverse()]);
  }

  #keep(failures: Failure[]): void {
    this.#entries = fairShare(failures, listenerKeyOf, MAX_FAILURES, MAX_EACH);
  }

  #keepUnsaved(records: FailureRecord[]): void {
    this.#unsaved = fairShare(records, listenerKeyOf, MAX_FAILURES);
  }
}
