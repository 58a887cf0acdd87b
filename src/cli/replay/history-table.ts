import { pipeline } from 'node:stream/promises';
import { parse } from 'csv-parse';
import { messageOf } from '../../support/message-of.js';
import { CommandError } from '../errors.js';
import { quoted } from './recording.js';

const COLUMNS = ['entity_id', 'state', 'last_changed'];
const HEADER_WITHIN_CHARACTERS = 2 ** 16;

/** `Entity ID` and `entityId` are `entity_id`. */
function columnName(heading: string): string {
  const letters = (name: string): string => name.toLowerCase().replace(/[\s_-]/g, '');
  const name = heading.trim().toLowerCase().replace(/\s+/g, '_');
  return COLUMNS.find((column) => letters(column) === letters(heading)) ?? name;
}

export interface Row {
  readonly line: number;
  readonly entityId: string;
  readonly state: string;
  readonly lastChanged: string;
  /** The cells under `attributeNames`. */
  readonly attributes: string[];
  /** Whether it has more cells than there are columns. */
  readonly overflows: boolean;
}

/** The CSV of a history. */
export class HistoryTable {
  readonly delimiter: string;
  /** The headings of the other columns, once the header has been read. One may be there twice. */
  attributeNames: string[] = [];
  readonly #name: string;
  readonly #text: AsyncIterable<string>;
  readonly #header: { readonly line: number; readonly text: string };

  /** Reads as far as the header must be, and finds it. */
  static async open(name: string, text: AsyncGenerator<string>): Promise<HistoryTable> {
    let head = '';
    while (head.length < HEADER_WITHIN_CHARACTERS) {
      const next = await text.next();
      if (next.done) break;
      head += next.value;
    }
    async function* whole(): AsyncGenerator<string> {
      yield head;
      yield* text;
    }
    return new HistoryTable(name, head, whole());
  }

  private constructor(name: string, head: string, text: AsyncIterable<string>) {
    const lines = head.split(/\r\n|\n|\r/);
    const at = lines.findIndex((line) => /(^|[,;\t|])["\s]*entity.?id["\s]*([,;\t|]|$)/i.test(line));
    this.#name = name;
    this.#text = text;
    if (at < 0) throw this.#badHeader(': no column is named entity_id');
    this.#header = { line: at + 1, text: lines[at]! };
    this.delimiter = /[,;\t|]/.exec(lines[at]!)?.[0] ?? ',';
  }

  /** Calls `onRow` for each row below the header that is not empty. */
  async read(onRow: (row: Row) => void): Promise<void> {
    // Spaces around a state belong to it, unless the header shows that all cells are padded.
    const padded = this.#header.text.split(this.delimiter).some((heading) => heading !== heading.trim());
    let toRow: ((record: string[], line: number) => Row) | undefined;
    const onRecord = (record: string[], line: number): void => {
      if (!toRow) return void (toRow = this.#readHeader(record));
      const row = toRow(padded ? record.map((cell) => cell.trim()) : record, line);
      // Downloads that were joined have a header each.
      if (record.some((cell) => cell.trim()) && !/^entity.?id$/i.test(row.entityId)) onRow(row);
    };
    const parser = parse({
      delimiter: this.delimiter,
      record_delimiter: ['\r\n', '\n', '\r'],
      from_line: this.#header.line,
      relax_column_count: true,
      relax_quotes: true,
      ltrim: padded,
      on_record: (record: string[], { lines }) => {
        onRecord(record, lines);
        return null;
      },
    });
    try {
      await pipeline(this.#text, parser.resume());
    } catch (error) {
      if (error instanceof CommandError) throw error;
      throw new CommandError(`${this.#name}: not valid CSV: ${messageOf(error)}`);
    }
  }

  #readHeader(headings: string[]): (record: string[], line: number) => Row {
    const names = headings.map(columnName);
    const wrong = COLUMNS.find((column) => names.filter((each) => each === column).length !== 1);
    if (wrong) {
      const fault = names.includes(wrong) ? 'is there twice' : 'is missing';
      throw this.#badHeader(`:${this.#header.line}: ${wrong} ${fault} in ${quoted(this.#header.text)}`);
    }
    const [entityId, state, lastChanged] = COLUMNS.map((column) => names.indexOf(column));
    const others = names.flatMap((name, i) => (name && !COLUMNS.includes(name) ? i : []));
    this.attributeNames = others.map((i) => names[i]!);
    return (record, line) => ({
      line,
      entityId: record[entityId!]?.trim() ?? '',
      state: record[state!] ?? '',
      lastChanged: record[lastChanged!]?.trim() ?? '',
      attributes: others.map((i) => record[i]?.trim() ?? ''),
      overflows: record.slice(names.length).some((cell) => cell.trim()),
    });
  }

  #badHeader(fault: string): CommandError {
    const needs = `A history needs a header with the columns ${COLUMNS.join(', ')}`;
    return new CommandError(`${this.#name}${fault}. ${needs}`);
  }
}
