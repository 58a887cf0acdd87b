import { isObject } from '../../support/check.js';
import type { EntityState } from './state.js';

/** Compares JSON values. The order of an object's keys does not matter. */
export function sameValue(a: unknown, b: unknown): boolean {
  if (a === b || Object.is(a, b)) return true;
  if (!isObject(a) || !isObject(b) || Array.isArray(a) !== Array.isArray(b)) return false;
  const keys = Object.keys(a);
  return (
    keys.length === Object.keys(b).length &&
    keys.every((key) => Object.hasOwn(b, key) && sameValue(a[key], b[key]))
  );
}

/** Whether two states differ in nothing but their times. */
export const sameState = (a: EntityState | undefined, b: EntityState): boolean =>
  a?.state === b.state && sameValue(a.attributes, b.attributes);
