import { DateTime } from 'luxon';
import { CommandError } from '../errors.js';
import { quoted } from './recording.js';

// Without a zone a time is UTC, so that a replay gives one result everywhere.
const UTC = { zone: 'utc', locale: 'en-US' };

export function parseJsonTime(key: string, time: unknown): number | undefined {
  if (time === undefined || time === null) return undefined;
  const parsed =
    typeof time === 'number'
      ? DateTime.fromMillis(time)
      : typeof time === 'string' && /^\d{4}-/.test(time)
        ? DateTime.fromISO(time.replace(' ', 'T'), UTC)
        : undefined;
  if (parsed?.isValid) return parsed.toMillis();
  throw new Error(
    `"${key}" must be an ISO 8601 date and time, or milliseconds since 1970; got ${quoted(time)}`,
  );
}

/** A time under each reading of its date. They differ only for a date such as 02/11/2015. */
export interface Readings {
  readonly dayFirst: number | undefined;
  readonly monthFirst: number | undefined;
}

const PLAIN_DATES = [
  ...['yyyy-M-d', 'yyyy/M/d', 'yyyy.M.d', 'd.M.yyyy', 'd.M.yy'],
  ...['MMM', 'MMMM'].flatMap((month) => [`d ${month} yyyy`, `${month} d yyyy`, `d-${month}-yy`]),
  'EEE d MMM yyyy',
  'EEE MMM d yyyy',
  'EEEE MMMM d yyyy',
];
const DAY_FIRST = [...PLAIN_DATES, 'd/M/yy', 'd-M-yy'];
const MONTH_FIRST = [...PLAIN_DATES, 'M/d/yy', 'M-d-yy'];

const DATE_AND_CLOCK =
  /^(.{6,30}?)(?:,? at)?[T,\s]+(\d\d?):(\d\d)(:\d\d(?:[.,]\d+)?)?\s*(?:([ap])\.?\s?m\.?)?\s*(?:Z|UTC|GMT)?\s*(?:([+-]\d\d(?::?\d\d)?)(?: \([^)]*\))?)?$/i;

const hourOfDay = (hour: number, half: string): number =>
  hour > 12 ? NaN : (hour % 12) + (half.toLowerCase() === 'p' ? 12 : 0);

/** Reads times as Home Assistant writes them, and as spreadsheets save them again. */
export class TableTimes {
  /** A history has many rows and few days. */
  readonly #days = new Map<string, (string | undefined)[]>();

  read(text: string): Readings {
    // The spelling of the download itself is the language's own, which reads it many times faster.
    const own = new Date(text.endsWith('Z') ? text : NaN);
    if (own.toJSON() === text) return { dayFirst: own.getTime(), monthFirst: own.getTime() };

    const exact = /^\d{4}-\d\d-\d\dT/.test(text)
      ? DateTime.fromISO(text, UTC).toMillis()
      : /^\d{10}(\.\d+)?$|^\d{13}$/.test(text)
        ? Math.round(Number(text) * (/^\d{13}/.test(text) ? 1 : 1000))
        : NaN;
    if (!Number.isNaN(exact)) return { dayFirst: exact, monthFirst: exact };

    const [, date = '', hour = '', minute, seconds = '', half, offset = ''] = DATE_AND_CLOCK.exec(text) ?? [];
    const hours = half ? hourOfDay(Number(hour), half) : Number(hour);
    const clock = `T${String(hours).padStart(2, '0')}:${minute}${seconds}${offset}`;
    const [dayFirst, monthFirst] = this.#readDay(date).map((day) => {
      const time = day === undefined ? undefined : DateTime.fromISO(day + clock, UTC);
      return time?.isValid ? time.toMillis() : undefined;
    });
    if (dayFirst === undefined && monthFirst === undefined) {
      throw new Error(
        `last_changed must be a date and a time, such as 2025-02-11 14:48:00; got ${quoted(text)}`,
      );
    }
    return { dayFirst, monthFirst };
  }

  #readDay(text: string): (string | undefined)[] {
    const known = this.#days.get(text);
    if (known) return known;
    const tidy = text.replace(/[,\s]+/g, ' ');
    const days = [DAY_FIRST, MONTH_FIRST].map((formats) =>
      formats.map((format) => DateTime.fromFormat(tidy, format, UTC).toISODate() ?? undefined).find(Boolean),
    );
    this.#days.set(text, days);
    return days;
  }
}

type DatedLine = Readings & { readonly line: number };

/** One reading must fit every date in a file. If both do and they differ, it is not for us to guess. */
export class DateOrder {
  #notDayFirst: DatedLine | undefined;
  #notMonthFirst: DatedLine | undefined;
  #unclear: DatedLine | undefined;

  note(row: DatedLine): void {
    if (row.dayFirst === undefined) this.#notDayFirst ??= row;
    else if (row.monthFirst === undefined) this.#notMonthFirst ??= row;
    else if (row.dayFirst !== row.monthFirst) this.#unclear ??= row;
  }

  decide(name: string): keyof Readings {
    const [notDayFirst, notMonthFirst, unclear] = [this.#notDayFirst, this.#notMonthFirst, this.#unclear];
    const remedy = 'Save last_changed as year-month-day, such as 2025-02-11 14:48:00';
    if (notDayFirst && notMonthFirst) {
      const both = `line ${notMonthFirst.line} has the day first, and line ${notDayFirst.line} the month`;
      throw new CommandError(`${name}: ${both}. ${remedy}`);
    }
    if (unclear && !notDayFirst && !notMonthFirst) {
      const [one, other] = [unclear.dayFirst, unclear.monthFirst].map((time) =>
        new Date(time!).toISOString().slice(0, 10),
      );
      throw new CommandError(`${name}:${unclear.line}: the date is ambiguous: ${one} or ${other}. ${remedy}`);
    }
    return notDayFirst ? 'monthFirst' : 'dayFirst';
  }
}
