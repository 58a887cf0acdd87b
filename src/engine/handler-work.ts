import { isObservable, observable, type Observable } from 'rxjs';
import { isObject } from '../support/check.js';
import { isPromiseLike } from '../support/promise-like.js';
import type { Attempt } from './attempt.js';

export const INTEROP_ADVICE =
  'returned an Observable of another library, which is ignored. To run it, wrap it in from()';

/** Turns an async generator object into the promise of its end. An abort ends it at its next `yield`. */
export function runGenerator(result: unknown, attempt: Pick<Attempt, 'signal'>): unknown {
  if (
    isPromiseLike(result) ||
    (result as AsyncGenerator | undefined)?.[Symbol.toStringTag as never] !== 'AsyncGenerator'
  )
    return result;
  return (async (): Promise<void> => {
    for await (const _ of result as AsyncGenerator) if (attempt.signal.aborted) break;
  })();
}

/** The work in a handler's result. Anything else is ignored, since handlers return streams and stores by accident. */
export function workIn(
  result: unknown,
  owner: { warnOfInterop(): void },
): PromiseLike<unknown> | Observable<unknown> | undefined {
  if (isPromiseLike(result) || isObservable(result)) return result;
  if (
    isObject(result) &&
    (observable in result || ((Symbol as { observable?: symbol }).observable ?? observable) in result)
  )
    owner.warnOfInterop();
  return undefined;
}
