import { isObject, type Rule, type Rules } from '../support/check.js';

export const isTable = (value: unknown): value is Record<string, unknown> =>
  isObject(value) && !Array.isArray(value) && !(value instanceof Date);

export const aTomlTable: Rule = ['a table', isTable];
export const someText: Rule = [
  'text in quotes, and not empty',
  (value) => typeof value === 'string' && !!value,
];

export const aListOf = (allowed: string, [, test]: Rule, least = 0): Rule => [
  `a list of ${allowed}`,
  (value) => Array.isArray(value) && value.length >= least && value.every(test),
];

interface Demands<Table> {
  readonly required?: readonly (keyof Table)[];
  /** Added to the message about unknown keys. */
  readonly hint?: (unknownKeys: string[]) => string;
}

/**
 * All that is wrong with one table of headgate.toml, whose dotted `path` is empty for the whole file.
 * No message shows a value, since one may be a secret.
 */
export function tableFaults<Table>(
  path: string,
  table: unknown,
  rules: Rules<Table>,
  { required = [], hint }: Demands<Table> = {},
): string[] {
  if (!isTable(table)) return [`${path}: must be a table`];
  const faults = Object.entries<Rule>(rules).flatMap(([key, [allowed, test]]) => {
    const value = table[key];
    const place = path ? `${path}.${key}` : key;
    if (value === undefined)
      return required.includes(key as keyof Table) ? `${place}: is missing; it must be ${allowed}` : [];
    if (test(value)) return [];
    const isQuotedNumber = typeof value === 'string' && test(Number(value));
    return `${place}: must be ${allowed}${isQuotedNumber ? '; a number has no quotes' : ''}`;
  });
  const unknown = Object.keys(table).filter((key) => !Object.hasOwn(rules, key));
  if (unknown.length === 0) return faults;
  const message = `unknown key '${unknown.join("', '")}'; allowed: ${Object.keys(rules).join(', ')}`;
  return [...faults, `${path && `${path}: `}${message}${hint?.(unknown) ?? ''}`];
}
