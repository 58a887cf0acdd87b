import { isDeepStrictEqual } from 'node:util';
import type { ListenerRecord } from '../../../adapters/sqlite/records.js';
import type { ListenerDetails, RunningHandler } from '../../../bus/index.js';
import type { DeliveryIdentity } from '../../../bus/stats.js';
import type { ListenerSummary, SlotHolder } from '../../api-types.js';
import { chosenWaitMs } from '../../chosen-wait.js';
import { Occurrences } from './occurrences.js';
import { isKeptWaiting, Standstill } from './standstill.js';
import { summarise, waitsOf } from './summaries.js';
import { Tally } from './tally.js';

interface Entry {
  readonly record: ListenerRecord;
  readonly standstill: Standstill;
  details: ListenerDetails;
  summary?: ListenerSummary;
}

/** Listeners that may come and go between two refreshes before their tallies are swept. */
const MAX_STRAYS = 2000;
/** Listeners that may be read in one interval to identify newcomers, which happens on the dispatch path. */
const READ_BUDGET = 10_000;

/** Values can pass a stage, or go from one wait to another, while the counts of deliveries stand still. */
function hasMoved(before: ListenerDetails, now: ListenerDetails): boolean {
  if (before.received !== now.received || before.pending !== now.pending) return true;
  if (now.pending === 0 && !now.stages) return false;
  return !isDeepStrictEqual([before.waitingFor, before.stages], [now.waitingFor, now.stages]);
}

/** The bus's listeners, each with its tally. What is known of a listener goes when it does. */
export class Roster {
  readonly #read: () => ListenerDetails[];
  readonly #tallies = new Map<number, Tally>();
  readonly #occurrences = new Occurrences();
  #budget = READ_BUDGET;
  #entries = new Map<number, Entry>();

  constructor(read: () => ListenerDetails[]) {
    this.#read = read;
  }

  find(id: number): Tally | undefined {
    return this.#tallies.get(id);
  }

  tally(id: number): Tally {
    let tally = this.#tallies.get(id);
    if (tally) return tally;
    if (this.#tallies.size > 2 * this.#entries.size + MAX_STRAYS) this.refresh();
    this.#tallies.set(id, (tally = new Tally()));
    return tally;
  }

  occurrenceOf(delivery: DeliveryIdentity): number {
    const { listenerId } = delivery;
    if (this.#occurrences.find(listenerId) === undefined && this.#budget > 0) {
      this.refresh();
      this.#budget -= this.#entries.size + 1;
    }
    return this.#occurrences.find(listenerId) ?? this.#occurrences.infer(delivery);
  }

  refresh(): void {
    const entries = new Map<number, Entry>();
    const newcomers: ListenerDetails[] = [];
    for (const details of this.#read()) {
      const entry = this.#entries.get(details.id);
      if (!entry) {
        newcomers.push(details);
        continue;
      }
      if (hasMoved(entry.details, details)) {
        entry.details = details;
        entry.summary = undefined;
      }
      entries.set(details.id, entry);
    }
    for (const id of this.#entries.keys()) if (!entries.has(id)) this.#occurrences.remove(id);
    this.#entries = entries;
    if (newcomers.length > 0) this.#enrol(newcomers);
    for (const id of this.#tallies.keys()) if (!entries.has(id)) this.#tallies.delete(id);
  }

  /** As of the last refresh. A listener keeps one record for life. */
  records(): ListenerRecord[] {
    return Array.from(this.#entries.values(), ({ record }) => record);
  }

  /** As of the last refresh. A summary stays the same object until its listener's counts change. */
  summaries(): ListenerSummary[] {
    return Array.from(this.#entries.values(), (entry) => this.#summarise(entry));
  }

  summary(id: number): ListenerSummary | undefined {
    const entry = this.#entries.get(id);
    return entry && this.#summarise(entry);
  }

  /**
   * Returns the interval's longest wait, over or not. A window is left out, since its listener
   * asked for it.
   */
  endInterval(running: RunningHandler[], time: number): number {
    this.refresh();
    this.#budget = READ_BUDGET;
    const runs = new Map<number, number>();
    for (const { listenerId } of running) runs.set(listenerId, (runs.get(listenerId) ?? 0) + 1);
    let longest = 0;
    for (const [id, entry] of this.#entries) {
      const { details, standstill } = entry;
      const tally = this.find(id);
      const before = standstill.ms;
      standstill.update(details, runs.get(id) ?? 0, tally?.cancelledInRun ?? 0, time);
      if (standstill.ms !== before) entry.summary = undefined;
      longest = Math.max(
        longest,
        standstill.ms,
        (tally?.maxWaitMs ?? 0) - chosenWaitMs(details.options.debounceMs, details.stages),
      );
      if (tally) tally.maxWaitMs = 0;
    }
    return longest;
  }

  /** Remembers what listeners wait for as of the last refresh, since one is known to be late only afterwards. */
  noteWaits(holders: SlotHolder[], time: number): void {
    for (const [id, { details }] of this.#entries) {
      if (!isKeptWaiting(details)) continue;
      const waits = waitsOf(details);
      this.tally(id).lastWait = { time, waiting_for: waits, slot_holders: waits.slot ? holders : [] };
    }
  }

  #summarise(entry: Entry): ListenerSummary {
    const { details, record, standstill } = entry;
    return (entry.summary ??= summarise(details, record.occurrence, standstill.ms, this.find(details.id)));
  }

  #enrol(newcomers: ListenerDetails[]): void {
    this.#occurrences.enrol(newcomers);
    for (const details of newcomers) {
      const { id, app = null, name, pattern, backpressure, mode, options } = details;
      const occurrence = this.#occurrences.find(id)!;
      this.#entries.set(id, {
        details,
        standstill: new Standstill(),
        record: { app, name, occurrence, pattern, backpressure, mode, options },
      });
    }
  }
}
