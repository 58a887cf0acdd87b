import { context, SpanStatusCode, type Context, type Span } from '@opentelemetry/api';
import { isObservable, Observable, tap } from 'rxjs';
import { HandlerTimeoutError } from '../../engine/errors.js';
import { isPromiseLike } from '../../support/promise-like.js';

export function markFailed(span: Span, error: unknown): void {
  const known = error instanceof Error;
  span.setAttribute('error.type', known ? error.name : '_OTHER');
  span.setStatus({ code: SpanStatusCode.ERROR, message: known ? error.message : undefined });
  if (known) span.recordException(error);
}

interface Call {
  readonly span: Span;
  /** The context in which `span` is the active one. */
  readonly inside: Context;
  readonly signal: AbortSignal;
}

/** Calls a handler, and ends its span with the outcome that the bus will count: the first one stands. */
export function runInSpan({ span, inside, signal }: Call, handler: () => unknown): unknown {
  let ended = false;
  function end(mark?: () => unknown): void {
    if (ended) return;
    ended = true;
    mark?.();
    span.end();
  }
  const succeed = (): void => end();
  const fail = (error: unknown): void => end(() => markFailed(span, error));

  signal.addEventListener('abort', () => {
    if (signal.reason instanceof HandlerTimeoutError) fail(signal.reason);
    else end(() => span.setAttribute('headgate.cancelled', true));
  });

  return context.with(inside, () => {
    try {
      const result = handler();
      if (isPromiseLike(result)) {
        // A lazy thenable, such as a query builder, would do its work again for each `then`.
        const promise = Promise.resolve(result);
        promise.then(succeed, fail);
        return promise;
      }
      if (isObservable(result)) {
        const watched = result.pipe(tap({ complete: succeed, error: fail }));
        return new Observable((subscriber) => context.with(inside, () => watched.subscribe(subscriber)));
      }
      succeed();
      return result;
    } catch (error) {
      fail(error);
      throw error;
    }
  });
}
