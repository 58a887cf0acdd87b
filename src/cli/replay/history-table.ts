import { parse } from 'csv-parse/sync';
import { messageOf } from '../../support/message-of.js';
import { CommandError } from '../errors.js';
import { quoted } from './recording.js';

export const COLUMNS = ['entity_id', 'state', 'last_changed'];

/** `Entity ID` and `entityId` are `entity_id`. */
function columnName(heading: string): string {
  const letters = (name: string): string => name.toLowerCase().replace(/[\s_-]/g, '');
  const name = heading.toLowerCase().replace(/\s+/g, '_');
  return COLUMNS.find((column) => letters(column) === letters(heading)) ?? name;
}

export interface Row {
  readonly line: number;
  /** The cells that are not empty, by column. */
  readonly cells: Map<string, string>;
  /** Whether it has more cells than there are columns. */
  readonly overflows: boolean;
  /** Spreadsheets separate with semicolons where the comma is the decimal sign. */
  readonly decimalComma: boolean;
}

/** Finds the header, and calls `onRow` for each row below it that is not empty. */
export function readTable(name: string, text: string, onRow: (row: Row) => void): void {
  const lines = text.slice(0, 2 ** 16).split(/\r\n|\n|\r/);
  const at = lines.findIndex((line) => /(^|[,;\t|])["\s]*entity.?id["\s]*([,;\t|]|$)/i.test(line));
  const needs = `A history needs a header with the columns ${COLUMNS.join(', ')}`;
  if (at < 0) throw new CommandError(`${name}: no column is named entity_id. ${needs}`);
  const delimiter = /[,;\t|]/.exec(lines[at]!)?.[0] ?? ',';
  let columns: string[] | undefined;

  function onRecord(record: string[], line: number): void {
    const values = record.map((value) => value.trim());
    if (!columns) {
      const names = (columns = values.map(columnName));
      const wrong = COLUMNS.find((column) => names.filter((each) => each === column).length !== 1);
      if (!wrong) return;
      const fault = names.includes(wrong) ? 'is there twice' : 'is missing';
      throw new CommandError(`${name}:${line}: ${wrong} ${fault} in ${quoted(lines[at])}. ${needs}`);
    }
    const cells = new Map(columns.flatMap((column, i) => (column && values[i] ? [[column, values[i]]] : [])));
    // Downloads that were joined have a header each.
    if (cells.size === 0 || columnName(cells.get('entity_id') ?? '') === 'entity_id') return;
    onRow({
      line,
      cells,
      overflows: values.slice(columns.length).some(Boolean),
      decimalComma: delimiter === ';',
    });
  }

  try {
    parse(text, {
      delimiter,
      record_delimiter: ['\r\n', '\n', '\r'],
      from_line: at + 1,
      relax_column_count: true,
      relax_quotes: true,
      ltrim: true,
      on_record: (record: string[], { lines: line }) => {
        onRecord(record, line);
        return null;
      },
    });
  } catch (error) {
    throw error instanceof CommandError
      ? error
      : new CommandError(`${name}: not valid CSV: ${messageOf(error)}`);
  }
}
