import { isRealValue } from '../../apps/home/state.js';

const NUMERIC_DOMAINS = /^(sensor|number|input_number)\./;
const PLAIN = /^-?\d+(\.\d+)?(e[+-]?\d+)?$/i;
/** Digits, with whatever a spreadsheet puts between them. */
const NUMERAL = /^[-−]?\d[\d\s'’.,]*(e[+-]?\d+)?$/i;
const SPACED_GROUPS = /^-?\d{1,3}([\s'’]\d{3})+([.,]\d+)?$/;
const DECIMAL_COMMA = /^-?(\d+|\d{1,3}(\.\d{3})+),\d+(e[+-]?\d+)?$/i;
const COMMA_GROUP = /^-?[1-9]\d{0,2},\d{3}$/;
const DOTTED_GROUPS = /^-?[1-9]\d{0,2}(\.\d{3}){1,2}$/;

/**
 * A state is text, and is taken as it stands. The exception is a number that a spreadsheet has respelt,
 * for which an app's `Number(state)` would give NaN. Only the whole file can show that: it has semicolons,
 * or the sensor's other states are plain numbers.
 */
export class TableNumbers {
  readonly #semicolons: boolean;
  readonly #withNumbers = new Set<string>();
  readonly #withWords = new Set<string>();
  #sawDecimalComma = false;

  constructor(semicolons: boolean) {
    this.#semicolons = semicolons;
  }

  /** Every cell must be noted before any is read. */
  note(entityId: string, cell: string): void {
    if (!NUMERIC_DOMAINS.test(entityId) || cell === '' || !isRealValue(cell)) return;
    if (PLAIN.test(cell.trim())) this.#withNumbers.add(entityId);
    else if (!NUMERAL.test(cell)) this.#withWords.add(entityId);
    else this.#sawDecimalComma ||= this.#semicolons && DECIMAL_COMMA.test(ungrouped(cell));
  }

  /** `unclear` marks what may be a number, and was left as it stands because it could be two. */
  read(entityId: string, cell: string): { state: string; unclear?: boolean } {
    const isNumeric = this.#withNumbers.has(entityId) && !this.#withWords.has(entityId);
    const mayBeRespelt = isNumeric || (this.#semicolons && NUMERIC_DOMAINS.test(entityId));
    if (!mayBeRespelt || !NUMERAL.test(cell)) return { state: cell };
    if (this.#sawDecimalComma && DOTTED_GROUPS.test(cell)) return { state: cell, unclear: true };
    const text = ungrouped(cell);
    if (PLAIN.test(text)) return { state: text };
    if (DECIMAL_COMMA.test(text) && (this.#semicolons || !COMMA_GROUP.test(text))) {
      return { state: text.replaceAll('.', '').replace(',', '.') };
    }
    return { state: cell, unclear: isNumeric };
  }
}

function ungrouped(cell: string): string {
  const signed = cell.replace('−', '-');
  return SPACED_GROUPS.test(signed) ? signed.replace(/[\s'’]/g, '') : signed;
}
