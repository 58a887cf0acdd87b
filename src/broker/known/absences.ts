import { Alarm } from '../../support/alarm.js';
import type { BrokerContext } from '../context.js';
import { describeListener } from '../reporter.js';
import type { KnownListener, Roster } from '../wire/record.js';
import { endEntry } from './roster-edits.js';

/** How often the time of an absence is added to the record, so that a restart does not begin it anew. */
const STEP_MS = 20_000;

interface Absence {
  readonly known: KnownListener;
  /** How long the group had run without it, as of `countedAt`. */
  absentMs: number;
  countedAt: number;
  isReported: boolean;
}

/** Times the known listeners that no live process has. It has a timer only while there is one. */
export class Absences {
  readonly #context: BrokerContext;
  readonly #alarm: Alarm;
  #byLane = new Map<string, Absence>();

  constructor(context: BrokerContext, onCounted: () => void) {
    this.#context = context;
    this.#alarm = new Alarm(context.clock, (now) => {
      this.#count(now);
      onCounted();
    });
  }

  /** Replaces the list of those that are absent. */
  watch(absent: readonly KnownListener[]): void {
    const countedAt = this.#context.clock.now();
    const fresh = (known: KnownListener): Absence => ({
      known,
      absentMs: known.absentMs ?? 0,
      countedAt,
      isReported: false,
    });
    this.#byLane = new Map(absent.map((known) => [known.lane, this.#byLane.get(known.lane) ?? fresh(known)]));
    if (absent.length === 0) this.#alarm.clear();
    for (const absence of this.#byLane.values()) this.#alarm.ringBy(this.#dueOf(absence));
  }

  /** Writes the times into the roster, and ends the absences that are over. */
  record(roster: Roster, isAbsent: (known: KnownListener) => boolean): void {
    const { settings, scheduler } = this.#context;
    for (const known of roster.listeners) {
      const absence = this.#byLane.get(known.lane);
      if (!isAbsent(known)) known.absentMs = undefined;
      else if (!absence?.isReported) continue;
      else if (absence.absentMs >= settings.absentListenerMs) endEntry(known, scheduler.now());
      else if (absence.absentMs >= (known.absentMs ?? 0) + STEP_MS)
        known.absentMs = Math.floor(absence.absentMs);
    }
  }

  #dueOf({ absentMs, countedAt, isReported }: Absence): number {
    const left = this.#context.settings.absentListenerMs - absentMs;
    return countedAt + (left > 0 || !isReported ? Math.min(STEP_MS, left) : STEP_MS);
  }

  #count(now: number): void {
    const { report, settings } = this.#context;
    for (const absence of this.#byLane.values()) {
      if (this.#dueOf(absence) > now) continue;
      absence.absentMs += now - absence.countedAt;
      absence.countedAt = now;
      const what = `No process has the listener ${describeListener(absence.known)} for ${JSON.stringify(absence.known.patterns)}`;
      if (absence.absentMs >= settings.absentListenerMs) {
        report.always(
          'listener-ended',
          `${what}, and its lane takes no more events. Those that it has are kept`,
        );
      } else if (!absence.isReported) {
        report.always(
          'listener-absent',
          `${what}. Its events wait in its lane. If it was renamed, give it the option 'formerly'. ` +
            'If it is gone for good, run: headgate group forget',
        );
      }
      absence.isReported = true;
    }
  }
}
