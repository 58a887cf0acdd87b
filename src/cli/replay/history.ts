import { StateCache } from '../../apps/home/state-cache.js';
import { nextState, STATE_CHANGED, type EntityState } from '../../apps/home/state.js';
import { messageOf } from '../../support/message-of.js';
import { CommandError } from '../errors.js';
import { decodeFile } from '../text.js';
import { TableNumbers } from './history-numbers.js';
import { COLUMNS, readTable, type Row } from './history-table.js';
import type { Input } from './input.js';
import { quoted, type Complaints, type RecordedEvent, type Recording } from './recording.js';
import { TableTimes, type Readings } from './times.js';

const MAX_MEGABYTES = 100;
const NUMERIC_DOMAINS = /^(sensor|number|input_number)\./;
const TEXT_DOMAINS = /^(text|input_text)\./;

interface Entry extends Readings, Pick<EntityState, 'entityId' | 'state' | 'attributes'> {
  readonly line: number;
  /** The state as it was written, if the entity is one that has numbers. */
  readonly numeral: string | undefined;
}

/** All of it has to be read, since it is grouped by entity and must be played by time. */
async function readAll({ name, chunks }: Input): Promise<string> {
  const parts: Buffer[] = [];
  let size = 0;
  for await (const chunk of chunks) {
    parts.push(chunk);
    if ((size += chunk.length) <= MAX_MEGABYTES * 2 ** 20) continue;
    throw new CommandError(`${name} is over ${MAX_MEGABYTES} MB. Download fewer entities or fewer days`);
  }
  return decodeFile(name, Buffer.concat(parts));
}

function readEntry(row: Row, times: TableTimes, numbers: TableNumbers): Entry {
  const { line, cells } = row;
  if (row.overflows) throw new Error('the row has more cells than the header. Is a separator not in quotes?');
  const entityId = (cells.get('entity_id') ?? '').toLowerCase();
  if (!/^\w+\.\w+$/.test(entityId)) {
    throw new Error(`entity_id must be domain.name, such as light.kitchen; got ${quoted(entityId)}`);
  }
  const text = cells.get('state') ?? (TEXT_DOMAINS.test(entityId) ? '' : 'unknown');
  const numeral = NUMERIC_DOMAINS.test(entityId) ? text : undefined;
  const state = numeral ? numbers.read(numeral, row.decimalComma) : text;
  const attributes = Object.fromEntries(
    [...cells].flatMap(([column, cell]): [string, unknown][] => {
      if (COLUMNS.includes(column)) return [];
      const number = row.decimalComma ? cell.replace(',', '.') : cell;
      return [[column, /^-?(0|[1-9]\d*)(\.\d+)?$/.test(number) ? Number(number) : cell]];
    }),
  );
  return { line, numeral, entityId, state, attributes, ...times.read(cells.get('last_changed') ?? '') };
}

/** One reading must fit every date in the file. If both do and they differ, it is not for us to guess. */
function dateOrder(name: string, entries: Entry[]): keyof Readings {
  const notDayFirst = entries.find(({ dayFirst }) => dayFirst === undefined);
  const notMonthFirst = entries.find(({ monthFirst }) => monthFirst === undefined);
  const unclear = entries.find(({ dayFirst, monthFirst }) => dayFirst !== monthFirst);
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

/** Reads Home Assistant's history download. Each entity's earliest row is its starting state. */
export async function readHistory(input: Input, complaints: Complaints): Promise<Recording> {
  const times = new TableTimes();
  const numbers = new TableNumbers();
  const rows: Entry[] = [];
  readTable(input.name, await readAll(input), (row) => {
    try {
      rows.push(readEntry(row, times, numbers));
    } catch (error) {
      complaints.badLine(`${input.name}:${row.line}: ${messageOf(error)}`);
    }
  });
  const entries = rows.filter(({ line, numeral }) => {
    if (!numeral || !numbers.isAmbiguous(numeral)) return true;
    const cause = `${quoted(numeral)} is ambiguous in a file with decimal commas. Use no thousands separator`;
    complaints.badLine(`${input.name}:${line}: ${cause}`);
    return false;
  });
  const order = dateOrder(input.name, entries);
  const timeOf = (entry: Entry): number => entry[order]!;
  entries.sort((a, b) => timeOf(a) - timeOf(b));

  const cache = new StateCache();
  const changes = entries.filter((entry) => {
    if (cache.getState(entry.entityId)) return true;
    cache.update(entry.entityId, nextState(undefined, entry, timeOf(entry)));
    return false;
  });

  function* events(): Generator<RecordedEvent> {
    for (const entry of changes) {
      const { entityId } = entry;
      const time = timeOf(entry);
      const data = cache.update(entityId, nextState(cache.getState(entityId), entry, time));
      yield { topic: STATE_CHANGED + entityId, data, time };
    }
  }
  return { start: entries[0] && timeOf(entries[0]), startingStates: cache.getStates(), events: events() };
}
