import { isRealValue } from '../../apps/home/state.js';

const NUMERIC_DOMAINS = /^(sensor|number|input_number)\./;
const PLAIN = /^-?\d+(\.\d+)?(e[+-]?\d+)?$/i;
/** Digits, with whatever a spreadsheet puts between them. */
const NUMERAL = /^[-−]?\d[\d\s'’.,]*(e[+-]?\d+)?$/i;
const SPACED_GROUPS = /^-?\d{1,3}([\s'’]\d{3})+([.,]\d+)?$/;
const WITH_POINT = /^-?(\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?(e[+-]?\d+)?$/i;
const WITH_COMMA = /^-?(\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?(e[+-]?\d+)?$/i;
/** An address or a colour, as much as a number. */
const SEVERAL_GROUPS = /^\d{1,3}([.,\s]\d{3}){2,}$/;

type Sign = 'point' | 'comma';

/** A cell as a plain number, under each decimal sign with which it is one. */
function readings(cell: string): Partial<Record<Sign, string>> {
  const signed = cell.replace('−', '-');
  const text = SPACED_GROUPS.test(signed) ? signed.replace(/[\s'’]/g, '') : signed;
  return {
    point: WITH_POINT.test(text) ? text.replaceAll(',', '') : undefined,
    comma: WITH_COMMA.test(text) ? text.replaceAll('.', '').replace(',', '.') : undefined,
  };
}

/** What the cells of one sensor show. */
interface Column {
  hasNumbers?: boolean;
  hasWholeNumbers?: boolean;
  hasWords?: boolean;
  /** It has digits that are no number, such as `52.37,4.89`. */
  hasOtherNumerals?: boolean;
  /** It has a number such as `1,029.67`, which shows what the comma in `1,029` is. */
  hasCommaGroups?: boolean;
}

/**
 * A state is text, and is taken as it stands. The exception is a number that a spreadsheet has respelt,
 * for which an app's `Number(state)` would be wrong. Only the whole file can show which those are.
 */
export class TableNumbers {
  readonly #semicolons: boolean;
  readonly #columns = new Map<string, Column>();
  /** The decimal signs that some cell shows beyond doubt. */
  readonly #signs = new Set<Sign>();

  /** Spreadsheets separate with semicolons where the comma is the decimal sign. */
  constructor(semicolons: boolean) {
    this.#semicolons = semicolons;
  }

  /** Every cell must be noted before any is read. */
  note(entityId: string, cell: string): void {
    if (!NUMERIC_DOMAINS.test(entityId) || cell === '' || !isRealValue(cell)) return;
    const column = this.#columns.get(entityId) ?? {};
    this.#columns.set(entityId, column);
    const text = cell.trim();
    if (!NUMERAL.test(text)) return void (column.hasWords = true);
    if (SEVERAL_GROUPS.test(text)) return;
    const { point, comma } = readings(text);
    if (!point && !comma) return void (column.hasOtherNumerals = true);
    if (!point || !comma) this.#signs.add(point ? 'point' : 'comma');
    column.hasNumbers = true;
    column.hasWholeNumbers ||= point === comma;
    column.hasCommaGroups ||= !comma && text.includes(',');
  }

  /** `unclear` marks what could be two numbers. */
  read(entityId: string, cell: string): { state: string; unclear?: boolean } {
    const column = this.#columns.get(entityId);
    if (!column?.hasNumbers || !NUMERAL.test(cell) || (column.hasWords && !this.#semicolons))
      return { state: cell };
    const { point, comma } = readings(cell);
    if (column.hasOtherNumerals) return { state: cell, unclear: !PLAIN.test(cell) && column.hasWholeNumbers };
    if (!point || !comma || point === comma) return { state: point ?? comma ?? cell };

    const [sawPoint, sawComma] = [this.#signs.has('point'), this.#signs.has('comma')];
    if (cell.includes('.'))
      return { state: cell, unclear: sawPoint ? this.#semicolons && sawComma : this.#semicolons || sawComma };
    if (column.hasCommaGroups) return { state: point };
    if (!this.#semicolons) return { state: cell, unclear: true };
    return { state: comma, unclear: !sawComma && (sawPoint || column.hasWholeNumbers) };
  }

  /** An attribute is a number where it can be only one. */
  readAttribute(cell: string): number | string {
    if (!/^-?(0|[1-9][\d,]*)(\.\d+)?$|^-?[\d.]+,\d+$/.test(cell) || SEVERAL_GROUPS.test(cell)) return cell;
    const { point, comma } = readings(cell);
    if (this.#semicolons && comma && cell.includes(',')) return Number(comma);
    return point && (!cell.includes(',') || cell.includes('.')) ? Number(point) : cell;
  }
}
