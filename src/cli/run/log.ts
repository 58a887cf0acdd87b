import { createLogger, type LogEntry, type Logger, type LogLevel } from '../../apps/logger.js';
import { formatLogEntry } from '../log-line.js';
import { LOG_LEVELS } from './schema.js';

export interface Log extends Logger {
  /** For the entries of apps. */
  readonly write: (entry: LogEntry) => void;
  /** Blanks the secret out of text that is shown elsewhere. */
  readonly hide: (text: string) => string;
}

/** Warnings and errors go to standard error. `secret` is blanked out, whoever logs it. */
export function createLog(lowest: LogLevel, secret: string | undefined, timeZone: () => string): Log {
  const hide = (line: string): string => (secret ? line.replaceAll(secret, '[token]') : line);

  function write(entry: LogEntry): void {
    if (LOG_LEVELS.indexOf(entry.level) < LOG_LEVELS.indexOf(lowest)) return;
    const stream = entry.level === 'warn' || entry.level === 'error' ? process.stderr : process.stdout;
    stream.write(`${hide(formatLogEntry(entry, timeZone()))}\n`);
  }
  return { write, hide, ...createLogger('headgate', Date.now, write) };
}
