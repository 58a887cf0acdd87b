import { Cron } from 'croner';
import { getTimes } from 'suncalc';
import { check, oneOf } from '../../support/check.js';
import { messageOf } from '../../support/message-of.js';
import type { Place } from '../home/location.js';

export interface Calendar {
  /** Gives its first time after `time`, if it has one. */
  readonly next: (time: number) => number | undefined;
  /** It names times of day, each of which comes once. Otherwise it follows a clock that is set back. */
  readonly isFixed: boolean;
}

/** Dawn and dusk are the ends of civil twilight, as in Home Assistant. */
export type SunEvent = 'sunrise' | 'sunset' | 'dawn' | 'dusk' | 'noon';

const DAY_MS = 86_400_000;

export function cronCalendar(expression: string, place: () => Place): Calendar {
  // The library would take text with a colon for a date.
  check('runCron', 'the expression', expression, [
    "five fields, such as '30 7 * * MON-FRI', or six with seconds first",
    (value) => typeof value === 'string' && !value.includes(':'),
  ]);
  // By this rule `30 2,14 * * *` too runs once when daylight saving skips or repeats its time.
  const cron = (): Cron => new Cron(expression, { timezone: place().timeZone, fixedTimeRule: 'no-wildcard' });
  try {
    if (!cron().nextRun(new Date(0))) throw new Error('no date matches it');
  } catch (error) {
    throw new TypeError(`runCron: '${expression}' is no schedule: ${messageOf(error)}`);
  }
  const fields = expression.trim().split(/\s+/);
  const [minutes, hours] = fields.length > 5 ? fields.slice(1) : fields;
  return {
    next: (time) => cron().nextRun(new Date(time))?.getTime(),
    isFixed: !/\*|@hourly/i.test(`${minutes} ${hours}`),
  };
}

export function dailyCalendar(timeOfDay: string, place: () => Place): Calendar {
  check('runDaily', 'the time', timeOfDay, [
    "hours and minutes on a 24-hour clock, such as '07:30' or '19:30:15'",
    (value) => typeof value === 'string' && /^([01]?\d|2[0-3])(:[0-5]\d){1,2}$/.test(value),
  ]);
  const [hour, minute, second = 0] = timeOfDay.split(':').map(Number);
  return cronCalendar(`${second} ${minute} ${hour} * * *`, place);
}

export function sunCalendar(event: SunEvent, offsetMs: number, place: () => Place): Calendar {
  check('runAtSun', 'the event', event, oneOf('sunrise', 'sunset', 'dawn', 'dusk', 'noon'));
  if (place().latitude === undefined || place().longitude === undefined) {
    throw new Error(
      "runAtSun: the home's latitude and longitude are not known. " +
        'Set them under [home] in headgate.toml, or as options of the host or the test home',
    );
  }
  const next: Calendar['next'] = (time) => {
    const { latitude = NaN, longitude = NaN, elevation = 0 } = place();
    // Near a pole, months may pass without a sunset.
    for (let day = -1; day <= 366; day++) {
      const times = getTimes(
        new Date(time - offsetMs + day * DAY_MS),
        latitude,
        longitude,
        Math.max(elevation, 0),
      );
      const due = Math.round((times[event === 'noon' ? 'solarNoon' : event]?.getTime() ?? NaN) + offsetMs);
      if (due > time) return due;
    }
    return undefined;
  };
  return { next, isFixed: true };
}

export const momentCalendar = (moment: number): Calendar => ({
  next: (time) => (moment > time ? moment : undefined),
  isFixed: false,
});
