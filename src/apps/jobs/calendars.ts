import { Cron } from 'croner';
import { getTimes } from 'suncalc';
import { check, oneOf } from '../../support/check.js';
import { messageOf } from '../../support/message-of.js';
import type { Place } from '../home/location.js';

/** Gives a job's first time after `time`, if it has one. */
export type Calendar = (time: number) => number | undefined;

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
  return (time) => cron().nextRun(new Date(time))?.getTime();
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
  return (time) => {
    const { latitude = NaN, longitude = NaN } = place();
    // Near a pole, months may pass without a sunset.
    for (let day = -1; day <= 366; day++) {
      const times = getTimes(new Date(time - offsetMs + day * DAY_MS), latitude, longitude);
      const due = Math.round((times[event === 'noon' ? 'solarNoon' : event]?.getTime() ?? NaN) + offsetMs);
      if (due > time) return due;
    }
    return undefined;
  };
}
