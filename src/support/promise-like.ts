export const isPromiseLike = (value: unknown): value is PromiseLike<unknown> =>
  typeof (value as PromiseLike<unknown> | undefined)?.then === 'function';

/** A promise is truthy and unlike any other, so as a verdict or as a key it would be silently wrong. */
export function synchronous<T>(option: string, result: T): T {
  if (!isPromiseLike(result)) return result;
  result.then(undefined, () => {});
  throw new TypeError(`${option} must not return a promise`);
}
