const whole = new Intl.NumberFormat('en-US', { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat('en-US', { notation: 'compact', maximumSignificantDigits: 3 });
const tenths = new Intl.NumberFormat('en-US', { maximumFractionDigits: 1 });
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium', hourCycle: 'h23' });
const calendar = new Intl.DateTimeFormat(undefined, { month: 'short', day: 'numeric' });

export const count = (value: number): string => whole.format(value);

/** A figure that is not known is never shown as zero. */
export const figure = (value: number | undefined): string => (value === undefined ? '–' : count(value));

export const plural = (value: number, one: string, many = `${one}s`): string =>
  `${count(value)} ${value === 1 ? one : many}`;

/** A list that breaks only between its items. */
export const phrases = (...items: string[]): string =>
  items.map((item) => item.replaceAll(' ', '\u00a0')).join(', ');

/** For rates and axes. */
export const compact = (value: number): string => (value < 100 ? tenths : short).format(value);

export const perSecond = (value: number): string => `${compact(value)}/s`;

/** Rounding never makes some look like none, or most look like all. */
export function percent(part: number, total: number): string {
  if (part === 0) return '0%';
  const value = (100 * part) / total;
  if (value < 1) return '<1%';
  return value > 99 && part < total ? '>99%' : `${Math.round(value)}%`;
}

export function duration(ms: number): string {
  if (ms < 1) return '<1 ms';
  if (ms < 999.5) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${tenths.format(ms / 1000)} s`;
  if (ms >= 2 * 86_400_000) return `${tenths.format(ms / 86_400_000)} days`;
  return ms < 3_600_000 ? `${tenths.format(ms / 60_000)} min` : `${tenths.format(ms / 3_600_000)} h`;
}

export const timeOfDay = (time: number): string => clock.format(time);

/** A time on the clocks of an IANA zone, or else of the browser's, with the zone's name. */
export function zonedMoment(time: number, now: number, timeZone?: string): string {
  const format = (at: number, options: Intl.DateTimeFormatOptions): string =>
    new Date(at).toLocaleString(undefined, { ...options, timeZone });
  const day = { month: 'short', day: 'numeric' } as const;
  const sameDay = format(time, { dateStyle: 'short' }) === format(now, { dateStyle: 'short' });
  const digits = { hour: '2-digit', minute: '2-digit', second: '2-digit', hourCycle: 'h23' } as const;
  return format(time, { ...(!sameDay && day), ...digits, timeZoneName: 'short' });
}

/** With its date, unless that is the date of `now`. */
export function moment(time: number, now: number): string {
  const sameDay = new Date(time).toDateString() === new Date(now).toDateString();
  return sameDay ? timeOfDay(time) : `${calendar.format(time)}, ${timeOfDay(time)}`;
}
