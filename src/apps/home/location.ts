import type { Rule, Rules } from '../../support/check.js';

/** Where a home is. Local times need the zone, and the sun needs both coordinates. */
export interface HomeLocation {
  /** An IANA name, such as `Europe/Amsterdam`. */
  timeZone?: string | undefined;
  latitude?: number | undefined;
  longitude?: number | undefined;
  /** In metres above sea level. The sun rises earlier and sets later up high. */
  elevation?: number | undefined;
}

/** A location in which the time zone is settled. */
export type Place = HomeLocation & { timeZone: string };

function isTimeZone(timeZone: unknown): boolean {
  try {
    return typeof timeZone === 'string' && !!new Intl.DateTimeFormat('en', { timeZone });
  } catch {
    return false;
  }
}

const degrees = (limit: number): Rule => [
  `degrees from -${limit} to ${limit}`,
  (value) => typeof value === 'number' && Math.abs(value) <= limit,
];

export const locationRules: Rules<HomeLocation> = {
  timeZone: ["the name of a time zone, such as 'Europe/Amsterdam'", isTimeZone],
  latitude: degrees(90),
  longitude: degrees(180),
  elevation: ['metres above sea level', (value) => Number.isFinite(value)],
};

let systemZone: string | undefined;

/** What the user has set wins over what the home says, and the system's zone comes last. */
export const placeOf = (set: HomeLocation = {}, told: HomeLocation = {}): Place => ({
  timeZone:
    set.timeZone ??
    told.timeZone ??
    // With a TZ that it does not know, the runtime names no zone or an unusable one, and keeps UTC.
    (systemZone ??= [new Intl.DateTimeFormat().resolvedOptions().timeZone].find(isTimeZone) ?? 'UTC'),
  latitude: set.latitude ?? told.latitude,
  longitude: set.longitude ?? told.longitude,
  elevation: set.elevation ?? told.elevation,
});
