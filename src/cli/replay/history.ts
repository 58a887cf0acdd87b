import { StateCache } from '../../apps/home/state-cache.js';
import { nextState, STATE_CHANGED, type StateChangeRecord } from '../../apps/home/state.js';
import { messageOf } from '../../support/message-of.js';
import { CommandError } from '../errors.js';
import { decodeChunks } from '../text.js';
import { TableNumbers } from './history-numbers.js';
import { HistoryRows, type StoredRow } from './history-rows.js';
import { HistoryTable, type Row } from './history-table.js';
import type { Input } from './input.js';
import { quoted, type Complaints, type RecordedEvent, type Recording } from './recording.js';
import { DateOrder, TableTimes } from './times.js';

const MAX_MEGABYTES = 100;

async function* withinLimit({ name, size, chunks }: Input): AsyncGenerator<Buffer> {
  let read = 0;
  for await (const chunk of chunks) {
    if (Math.max(size, (read += chunk.length)) > MAX_MEGABYTES * 2 ** 20) {
      throw new CommandError(`${name} is over ${MAX_MEGABYTES} MB. Download fewer entities or fewer days`);
    }
    yield chunk;
  }
}

function readRow(row: Row, times: TableTimes): StoredRow {
  if (row.overflows) throw new Error('the row has more cells than the header. Is a separator not in quotes?');
  const entityId = row.entityId.toLowerCase();
  if (!/^\w+\.\w+$/.test(entityId)) {
    throw new Error(`entity_id must be domain.name, such as light.kitchen; got ${quoted(entityId)}`);
  }
  const { dayFirst, monthFirst } = times.read(row.lastChanged);
  return { line: row.line, entityId, cells: [row.state, ...row.attributes], dayFirst, monthFirst };
}

/**
 * Reads Home Assistant's history download, all at once, since it is grouped by entity and must be played
 * by time. The rows of the earliest time are the starting states. Any other entity appears at its first row.
 */
export async function readHistory(input: Input, complaints: Complaints): Promise<Recording> {
  const table = await HistoryTable.open(input.name, decodeChunks(input.name, withinLimit(input)));
  const times = new TableTimes();
  const dates = new DateOrder();
  const numbers = new TableNumbers(table.delimiter === ';');
  const rows = new HistoryRows();
  await table.read((given) => {
    try {
      const row = readRow(given, times);
      dates.note(row);
      numbers.note(row.entityId, given.state);
      rows.add(row);
    } catch (error) {
      complaints.badLine(`${input.name}:${given.line}: ${messageOf(error)}`);
    }
  });
  const order = dates.decide(input.name);
  const sorted = rows.sort(order);
  const cache = new StateCache();
  const doubted = new Set<string>();

  function apply(index: number): RecordedEvent & { data: StateChangeRecord } {
    const entityId = rows.entityId(index);
    const { line, time, cells } = rows.get(index, order);
    const { state, unclear } = numbers.read(entityId, cells[0]!);
    if (unclear && !doubted.has(entityId)) {
      doubted.add(entityId);
      complaints.warn(
        `${input.name}:${line}: ${quoted(cells[0])} is ambiguous as a number. ${entityId} gets it as ` +
          `${quoted(state)}. If that is wrong, save the numbers with no thousands separator`,
      );
    }
    const attributes = table.attributeNames.flatMap((name, i): [string, unknown][] =>
      cells[i + 1] ? [[name, numbers.readAttribute(cells[i + 1]!)]] : [],
    );
    const update = { entityId, state, attributes: Object.fromEntries(attributes) };
    const data = cache.update(entityId, nextState(cache.getState(entityId), update, time));
    return { topic: STATE_CHANGED + entityId, data, time };
  }

  const start = rows.size > 0 ? rows.get(sorted[0]!, order).time : undefined;
  const starting = new Set<number>();
  for (const index of sorted) {
    if (rows.get(index, order).time !== start) break;
    if (cache.getState(rows.entityId(index))) continue;
    starting.add(index);
    apply(index);
  }

  function* events(): Generator<RecordedEvent> {
    for (const index of sorted) if (!starting.has(index)) yield apply(index);
  }
  return { start, startingStates: cache.getStates(), events: events() };
}
