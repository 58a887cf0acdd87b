import type { Readings } from './times.js';

const BLOCK_ROWS = 4096;

export interface StoredRow extends Readings {
  readonly line: number;
  readonly entityId: string;
  /** The state, and then the attributes. */
  readonly cells: string[];
}

/** Each row's numbers, in this order. `textEnd` is where its cells end in the block's text. */
const FIELDS = { dayFirst: 0, monthFirst: 1, line: 2, entity: 3, textEnd: 4 };
const WIDTH = 5;

/**
 * The rows of a history, which must all be held to be sorted. An object for each would take ten times the
 * file's size, so a block of rows is one array of numbers and one buffer of text.
 */
export class HistoryRows {
  size = 0;
  readonly #numbers: Float64Array[] = [];
  readonly #texts: Buffer[] = [];
  readonly #entityIds: string[] = [];
  readonly #entityNumbers = new Map<string, number>();
  /** The text of the last block, until that is full. */
  #openText = '';
  #openBytes = 0;

  add({ dayFirst = NaN, monthFirst = NaN, line, entityId, cells }: StoredRow): void {
    const at = this.size++ % BLOCK_ROWS;
    if (at === 0) {
      if (this.size > 1) this.#closeBlock();
      this.#numbers.push(new Float64Array(BLOCK_ROWS * WIDTH));
    }
    if (!this.#entityNumbers.has(entityId))
      this.#entityNumbers.set(entityId, this.#entityIds.push(entityId) - 1);
    const text = JSON.stringify(cells);
    this.#openText += text;
    this.#openBytes += Buffer.byteLength(text);
    const entity = this.#entityNumbers.get(entityId)!;
    this.#numbers.at(-1)!.set([dayFirst, monthFirst, line, entity, this.#openBytes], at * WIDTH);
  }

  /** Ends the adding. Gives the rows' indexes by time, and in the file's order among equal times. */
  sort(order: keyof Readings): Uint32Array {
    this.#closeBlock();
    const indexes = new Uint32Array(this.size).map((_, index) => index);
    return indexes.sort((a, b) => this.#field(a, order) - this.#field(b, order));
  }

  entityId(index: number): string {
    return this.#entityIds[this.#field(index, 'entity')]!;
  }

  get(index: number, order: keyof Readings): { line: number; time: number; cells: string[] } {
    const start = index % BLOCK_ROWS === 0 ? 0 : this.#field(index - 1, 'textEnd');
    const block = this.#texts[Math.floor(index / BLOCK_ROWS)]!;
    const cells = JSON.parse(block.toString('utf8', start, this.#field(index, 'textEnd'))) as string[];
    return { line: this.#field(index, 'line'), time: this.#field(index, order), cells };
  }

  #field(index: number, field: keyof typeof FIELDS): number {
    return this.#numbers[Math.floor(index / BLOCK_ROWS)]![(index % BLOCK_ROWS) * WIDTH + FIELDS[field]]!;
  }

  #closeBlock(): void {
    this.#texts.push(Buffer.from(this.#openText));
    this.#openText = '';
    this.#openBytes = 0;
  }
}
