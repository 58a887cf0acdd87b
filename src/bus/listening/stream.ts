import { Observable, Subscription, type Subscriber } from 'rxjs';
import { eachValueFrom } from 'rxjs-for-await';
import type { Job } from '../../engine/job.js';
import type { Scope } from '../../engine/scope.js';
import { step, type Pass, type Step } from '../../operators/steps/step.js';
import type { AnyEvents, BusEvent } from '../events.js';
import { streamListenerOptions, type ListenerOptions } from '../options.js';
import type { HandlerContext } from './context.js';
import { READER, type AnyHandler, type Registration } from './registration.js';

/** A stream is one `queued` line, read by one loop whose errors the bus never sees. */
export type StreamOptions<Value = BusEvent, Event = Value> = Omit<
  ListenerOptions<Value, Event>,
  'mode' | 'key' | 'retry' | 'keyConcurrency' | 'keyRateLimit' | 'detached'
>;

/** An event, or for a flow `{ value }`, with the members of the context that a handler would get. */
export type StreamItem<Item = BusEvent, Events = AnyEvents, Event = BusEvent> = Item &
  Pick<HandlerContext<Events, Event>, keyof HandlerContext>;

/**
 * A listener whose handler is the body of a `for await` loop. A delivery asks for a slot only once the
 * loop has asked for an item, and ends when the loop comes back for the next.
 *
 * So `eachValueFrom` never has more than one item to buffer, and none before it subscribes.
 */
export function createStream(
  register: (handler: AnyHandler, options: Registration['options']) => Subscription,
  given: ListenerOptions,
  itemOf: (value: unknown) => object,
): AsyncIterableIterator<never> {
  let reader: Subscriber<object> | undefined;
  let asking = false;
  let head: Job | undefined;
  let latest: Job | undefined;
  let listener: (Scope & { isAbsent?: boolean }) | undefined;
  let passOn: Pass<unknown>;
  /** Set while the body has an item. */
  let endTurn: (() => void) | undefined;

  function readerStep(scope: Scope): Step<unknown> {
    listener = scope;
    return step(scope.tally('reader', 'reader'), (pass) => {
      passOn = pass;
      return (job) => {
        latest = job;
        if (asking) return pass(job);
        head = job;
        job.leaveGroupWait();
        job.work = new Subscription(() => (head = undefined));
        // If the line has moved on while the body is still busy, the body has timed out. It now publishes
        // as an outsider, and a circle through it could not be seen.
        if (endTurn && !scope.defersAll) {
          scope.defersAll = true;
          for (const { ticket } of scope.jobs.toArray()) ticket?.defer(true);
        }
        scope.waits(job);
      };
    });
  }

  // It has no name, so the listener's default name is its pattern.
  const subscription = register(
    (value, ctx) =>
      new Promise<void>((done) => {
        asking = false;
        endTurn = done;
        const { publish, sleep, attempt, events } = ctx;
        reader?.next({
          ...itemOf(value),
          publish,
          sleep,
          attempt,
          events,
          get signal(): AbortSignal {
            return ctx.signal;
          },
        });
      }),
    { ...(streamListenerOptions(given) as ListenerOptions<unknown>), [READER]: readerStep },
  );

  function ask(): void {
    const job = head;
    if (listener) listener.defersAll = false;
    endTurn = undefined;
    asking = true;
    job?.stopWork();
    if (job) passOn(job);
  }

  /** A loop that is left may come back, so a broker keeps its events. Only its `signal` ends it for good. */
  function leave(): void {
    if (listener && !subscription.closed) listener.isAbsent = true;
    subscription.unsubscribe();
  }

  const turns = new Observable<object>((subscriber) => {
    reader = subscriber;
    subscription.add(() => subscriber.complete());
    ask();
  });

  async function* read(): AsyncGenerator<object> {
    try {
      for await (const item of eachValueFrom(turns)) {
        yield item;
        endTurn?.();
        ask();
      }
    } finally {
      leave();
      // A `break` cannot be told from a throw, so an event that can be brought again is not done.
      if (endTurn && latest?.ticket?.offer) latest.settle('cancelled');
      endTurn?.();
    }
  }

  const items = read();
  // These two wait behind a pending `next`, and skip `finally` before the first. So unsubscribing comes first.
  for (const method of ['return', 'throw'] as const) {
    const end = items[method].bind(items);
    items[method] = (value: unknown): ReturnType<typeof end> => {
      leave();
      return end(value);
    };
  }
  return items as AsyncIterableIterator<never>;
}
