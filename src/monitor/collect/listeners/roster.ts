import { isDeepStrictEqual } from 'node:util';
import type { ListenerRecord } from '../../../adapters/sqlite/records.js';
import type { ListenerDetails } from '../../../bus/index.js';
import type { DeliveryIdentity } from '../../../bus/stats.js';
import type { FlowStage, ListenerSummary, SlotHolder } from '../../api-types.js';
import { Occurrences } from './occurrences.js';
import { heldUpAt, isHeldUp, summariseStage, waitsOf } from './stages.js';
import { summarise } from './summaries.js';
import { Tally } from './tally.js';
import { WaitWatch } from './wait-watch.js';

interface Entry {
  readonly record: ListenerRecord;
  readonly watch: WaitWatch;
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
  if (before.paused !== now.paused) return true;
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
      if (hasMoved(entry.details, details)) entry.summary = undefined;
      entry.details = details;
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

  /** As of the last refresh. */
  steps(id: number): FlowStage[] {
    return this.#entries.get(id)?.details.steps.map(summariseStage) ?? [];
  }

  /** Returns the interval's longest wait, over or not, less what its listener asked for. */
  endInterval(time: number): number {
    this.refresh();
    this.#budget = READ_BUDGET;
    let longest = 0;
    for (const [id, entry] of this.#entries) {
      const { details, watch, summary } = entry;
      const tally = this.find(id);
      watch.update(details, tally?.wait.count ?? 0, time);
      const lateByMs = watch.unchosen(summary?.wait_ms?.p95 ?? 0, details);
      if (summary?.waiting_for_ms !== watch.standstillMs || summary.late_by_ms !== lateByMs)
        entry.summary = undefined;
      longest = Math.max(longest, watch.standstillMs, watch.unchosen(tally?.maxWaitMs ?? 0, details));
      if (tally) tally.maxWaitMs = 0;
    }
    return longest;
  }

  /** Remembers what listeners wait for as of the last refresh, since one is known to be late only afterwards. */
  noteWaits(holders: SlotHolder[], time: number): void {
    for (const [id, { details }] of this.#entries) {
      if (!isHeldUp(details)) continue;
      const waits = waitsOf(details);
      this.tally(id).lastWait = {
        time,
        waiting_for: waits,
        held_up_in_stages: details.stages?.map(heldUpAt) ?? [],
        slot_holders: waits.slot ? holders : [],
      };
    }
  }

  #summarise(entry: Entry): ListenerSummary {
    const { details, record, watch } = entry;
    return (entry.summary ??= summarise(details, record.occurrence, watch, this.find(details.id)));
  }

  #enrol(newcomers: ListenerDetails[]): void {
    this.#occurrences.enrol(newcomers);
    for (const details of newcomers) {
      const { id, app = null, name, pattern, backpressure, mode, options } = details;
      const occurrence = this.#occurrences.find(id)!;
      this.#entries.set(id, {
        details,
        watch: new WaitWatch(),
        record: { app, name, occurrence, pattern, backpressure, mode, options },
      });
    }
  }
}
