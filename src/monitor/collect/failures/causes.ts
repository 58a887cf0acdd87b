import { types } from 'node:util';
import { isObject } from '../../../support/check.js';
import { clip } from './clip.js';

const MAX_DEPTH = 3;
const MAX_LINES = 12;
const MAX_FIELDS = 12;

/** The fields that say what went wrong. Any other may hold a payload, so only its name is shown. */
const TELLING = new Set(
  'name message code errno syscall address hostname port status statusCode statusText reason type'.split(' '),
);

export const isError = (value: unknown): value is Error =>
  types.isNativeError(value) || value instanceof Error;

function lineFor(cause: unknown): string {
  if (!isObject(cause)) return typeof cause === 'function' ? 'a function' : String(cause);
  if (isError(cause)) {
    const [text, { code }] = [String(cause), cause];
    return typeof code === 'string' && !text.includes(code) ? `${text} (${code})` : text;
  }
  const fields = Object.keys(cause)
    .slice(0, MAX_FIELDS)
    .map((name) => {
      const value = TELLING.has(name) ? cause[name] : undefined;
      return `${name}: ${['string', 'number'].includes(typeof value) ? JSON.stringify(value) : '…'}`;
    });
  return `{ ${fields.join(', ')} }`;
}

/**
 * Lines to put after a stack, which leaves out an error's causes and the members of an AggregateError. For
 * an error such as `fetch failed` they are all that helps.
 */
export function causesOf(error: unknown): string {
  const lines: string[] = [];
  function add(label: string, value: unknown, depth: number): void {
    if (depth > MAX_DEPTH || lines.length >= MAX_LINES) return;
    lines.push(`\n${label} ${clip(lineFor(value), 500)}`);
    follow(value, depth);
  }
  function follow(value: unknown, depth: number): void {
    if (!isObject(value)) return;
    const { errors, cause } = value;
    if (isError(value) && Array.isArray(errors)) {
      for (const member of errors.slice(0, MAX_LINES / 2)) add('  Among them', member, depth + 1);
    }
    if (cause !== undefined) add('Caused by', cause, depth + 1);
  }

  try {
    follow(error, 0);
  } catch {
    lines.push('\nCaused by a value that cannot be read');
  }
  return lines.join('');
}
