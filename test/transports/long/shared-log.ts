// A file that many workers append to. SIGKILL can cut a write short, so each entry has a mark at both ends.
import { openSync, readFileSync, writeSync } from 'node:fs';

/** Returns a function that appends entries, in one write. */
export function openLog(path: string) {
  const file = openSync(path, 'a');
  return (...entries: (string | number)[]) => writeSync(file, entries.map((entry) => `\n${entry};`).join(''));
}

/** The entries that were written whole. */
export const readLog = (path: string) =>
  readFileSync(path, 'utf8')
    .split('\n')
    .filter((line) => line.endsWith(';'))
    .map((line) => line.slice(0, -1));
