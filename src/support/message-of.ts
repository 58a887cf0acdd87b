import { isObject } from './check.js';

/** Anything can be thrown, even a value that cannot become a string. */
export function messageOf(error: unknown): string {
  try {
    // Node reports a host with several addresses as an AggregateError with no message.
    if (error instanceof AggregateError && !error.message) return error.errors.map(messageOf).join('; ');
    if (!isObject(error)) return String(error);
    return typeof error.message === 'string' ? error.message : JSON.stringify(error);
  } catch {
    return 'an error that cannot be shown';
  }
}
