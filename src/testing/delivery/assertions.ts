import { isObject } from '../../support/check.js';

/** node:assert, Chai and Vitest use the first. The others are classes of Vitest's added matchers and of Jest. */
const NAMES = new Set<unknown>(['AssertionError', 'JestExtendError', 'JestAssertionError']);

/** Where a promise settles the wrong way, Jest throws a plain error, with or without colours. */
const JEST_HINT = /^(?:.\[\d+m)*expect\(.*\)\..*(?:resolves|rejects)/;

const isAssertion = (error: Record<string, unknown>): boolean =>
  NAMES.has(error.name) ||
  NAMES.has(error.constructor?.name) ||
  (typeof error.message === 'string' && JEST_HINT.test(error.message));

/** The failed assertion that `thrown` is, or that it wraps as a `cause` or in an AggregateError. */
export function assertionIn(thrown: unknown): unknown {
  // A set's loop also visits what is added on the way.
  const errors = new Set([thrown]);
  for (const error of errors) {
    if (!isObject(error)) continue;
    if (isAssertion(error)) return error;
    errors.add(error.cause);
    if (Array.isArray(error.errors)) for (const inner of error.errors) errors.add(inner);
  }
  return undefined;
}
