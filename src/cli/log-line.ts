import { DateTime } from 'luxon';
import type { LogEntry } from '../apps/index.js';
import type { ServiceCall } from '../apps/home/home.js';
import { showValue } from './show-value.js';
import { printable } from './terminal.js';

/** ISO 8601, with the zone's offset. */
export const formatTime = (time: number, zone: string): string =>
  (DateTime.fromMillis(Math.floor(time), { zone }).toISO() ?? String(time)).replace('+00:00', 'Z');

/** Later lines are indented, so that text from a device cannot pass for an entry of its own. */
export function formatLogEntry({ time, level, app, values }: LogEntry, timeZone: string): string {
  const text = `${formatTime(time, timeZone)}  ${level.padEnd(5)}  ${app}: ${values.map(showValue).join(' ')}`;
  return text.split('\n').map(printable).join('\n    ');
}

export function formatServiceCall({ domain, service, data, target }: ServiceCall): string {
  return printable(`${domain}.${service} ${JSON.stringify({ ...target, ...data })}`);
}
