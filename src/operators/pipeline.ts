import { identity, noop, type MonoTypeOperatorFunction, type OperatorFunction } from 'rxjs';
import { admit } from './admit.js';
import { debounceUntil } from './debounce.js';
import { Delivery } from './delivery.js';
import type { ListenerScope } from './listener-scope.js';
import { isPromiseLike, operate } from './operate.js';
import type { Outcome } from '../engine/outcome.js';
import { overlap } from './overlap.js';
import type { PipelineOptions } from './pipeline-options.js';
import { throttleWindows } from './throttle.js';

/**
 * A listener: `where -> admit -> once -> debounce | throttle -> mode -> slot -> handler`.
 *
 * Outcomes go to the scope's hooks, because a running handler may outlive the subscription. The result
 * emits nothing, and completes when the source has and every delivery has settled. Unsubscribing
 * cancels the deliveries that wait.
 */
export function pipeline<T>(
  scope: ListenerScope<T>,
  options: PipelineOptions<T>,
): OperatorFunction<T, never> {
  return (source) =>
    source.pipe(
      deliverWhere(scope, options),
      admit<Delivery<T>>(scope.runner.semaphore, options.backpressure, settleAs('backpressureDropped')),
      options.once ? once() : identity,
      rate(scope, options),
      runByMode(scope, options),
    );
}

function settleAs(outcome: Outcome): (delivery: Delivery) => void {
  return (delivery) => delivery.settle(outcome);
}

/** A promise is truthy and unlike any other, so as a verdict or as a key it would be silently wrong. */
function synchronous(option: string, result: unknown): unknown {
  if (!isPromiseLike(result)) return result;
  result.then(noop, noop);
  throw new TypeError(`${option} must not return a promise`);
}

/** Makes a delivery of each value that `where` accepts. If `where` or `key` throws, it has failed. */
function deliverWhere<T>(
  scope: ListenerScope<T>,
  { where, key }: PipelineOptions<T>,
): OperatorFunction<T, Delivery<T>> {
  function receive(value: T): Delivery<T> {
    const delivery = new Delivery(value, scope);
    scope.hooks.received?.(delivery);
    return delivery;
  }

  return operate((output) => ({
    next(value) {
      let valueKey: unknown;
      try {
        if (where && !synchronous('where', where(value))) return;
        valueKey = key && synchronous('key', key(value));
      } catch (error) {
        return receive(value).settle('failed', error);
      }
      // `where` or `key` may have ended the listener.
      if (output.closed) return;
      const delivery = receive(value);
      delivery.key = valueKey;
      output.next(delivery);
    },
  }));
}

/** `take(1)`, except that a delivery which the first one causes on its way still gets an outcome. */
function once<T>(): MonoTypeOperatorFunction<Delivery<T>> {
  return operate((output) => {
    let taken = false;
    return {
      next(delivery) {
        if (taken) return delivery.settle('cancelled');
        taken = true;
        output.next(delivery);
        output.complete();
      },
    };
  });
}

function rate<T>(
  { runner: { scheduler }, hooks }: ListenerScope<T>,
  { debounceMs, throttleMs }: PipelineOptions<T>,
): MonoTypeOperatorFunction<Delivery<T>> {
  const key = (delivery: Delivery<T>): unknown => delivery.key;
  if (throttleMs !== undefined) {
    return throttleWindows(throttleMs, { key, scheduler, onDrop: settleAs('throttled') }, 'on arrival');
  }
  if (debounceMs === undefined) return identity;

  return (source) =>
    source.pipe(
      operate<Delivery<T>, Delivery<T>>((output) => ({
        next(delivery) {
          delivery.defer();
          output.next(delivery);
        },
      })),
      debounceUntil(debounceMs, { key, scheduler, onDrop: settleAs('debounced') }, hooks.hurry),
    );
}

function runByMode<T>(
  scope: ListenerScope<T>,
  options: PipelineOptions<T>,
): OperatorFunction<Delivery<T>, never> {
  return operate((output) => {
    const enter = overlap<Delivery<T>>(options.mode ?? 'parallel', options, (delivery) =>
      scope.begin(delivery),
    );
    output.add(() => scope.cancelWaiting());
    return {
      next: (delivery) => enter(delivery, delivery.key),
      complete: () => scope.whenEmpty(() => output.complete()),
    };
  });
}
