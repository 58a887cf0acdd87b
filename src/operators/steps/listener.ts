import { identity } from 'rxjs';
import type { Task } from '../../engine/attempt.js';
import type { Scope } from '../../engine/scope.js';
import { FairSemaphore } from '../../engine/slots/semaphore.js';
import { accept } from './accept.js';
import { admit } from './admit.js';
import { debounce } from './debounce.js';
import { gate } from './gate.js';
import { limit } from './limit.js';
import { mode } from './mode.js';
import { once } from './once.js';
import type { PipelineOptions } from './options.js';
import { pace } from './pace.js';
import { pause, type PauseWatcher } from './pause.js';
import { retry } from './retry.js';
import type { Step } from './step.js';
import { throttle } from './throttle.js';

/** A listener of a bus, or one subscription to `listen`. */
export interface ListenerScope<T> extends Scope<T>, PauseWatcher {
  /** Takes no more values, and ends when the last has settled. */
  complete(): void;
}

/**
 * What a listener is. A step that the options do not ask for is `identity`, and costs nothing.
 * @param reader For a stream: the step that waits until the loop asks for an item.
 */
export function listenerSteps<T>(
  scope: ListenerScope<T>,
  shared: FairSemaphore,
  handler: Task<T>,
  options: PipelineOptions<T>,
  reader?: (scope: Scope<T>) => Step<T>,
): Step<T> {
  const { reservedSlots, keyRateLimit } = options;
  const slots = { shared, reserved: reservedSlots ? new FairSemaphore(reservedSlots) : undefined };
  // A key that waits for its rate must not use up `concurrency`, so there a retry stands in that line again.
  const retryEarly = !!keyRateLimit;

  return (deliveries) =>
    deliveries.pipe(
      accept(scope, options),
      admit(scope, options.backpressure, slots),
      once(scope, options.once, () => scope.complete()),
      debounce(scope, options.debounceMs),
      throttle(scope, options.throttleMs),
      mode(scope, options.mode, options),
      limit(scope, 'keyConcurrency', options.keyConcurrency, options),
      retryEarly ? retry(scope, options.retry) : identity,
      pace(scope, 'keyRateLimit', keyRateLimit),
      limit(scope, 'concurrency', options.concurrency, options, retryEarly),
      retryEarly ? identity : retry(scope, options.retry),
      pace(scope, 'rateLimit', options.rateLimit),
      pause(scope, options.pauseWhile),
      reader?.(scope) ?? identity,
      gate(scope, slots, handler),
    ) as typeof deliveries;
}
