import { Observable, Subscription, type Subscriber } from 'rxjs';
import { eachValueFrom } from 'rxjs-for-await';
import type { Executor } from '../../engine/executor.js';
import type { Job } from '../../engine/job.js';
import type { HandlerContext } from './context.js';
import type { AnyEvents, BusEvent } from '../events.js';
import type { Registration } from './listener.js';
import type { ListenerOptions } from '../options.js';

/** A stream is one `queued` line, read by one loop whose errors the bus never sees. */
export type StreamOptions<Event = BusEvent> = Omit<
  ListenerOptions<Event>,
  'mode' | 'key' | 'retry' | 'keyConcurrency' | 'detached'
>;

/** An event, with the context that a handler would get. */
export type StreamItem<Event = BusEvent, Events = AnyEvents> = Event & HandlerContext<Events>;

/**
 * A listener whose handler is the body of a `for await` loop. A delivery asks for a slot only once the
 * loop has asked for an item, and ends when the loop comes back for the next.
 *
 * So `eachValueFrom` never has more than one item to buffer, and none before it subscribes.
 */
export function createStream(
  register: (parts: Pick<Registration, 'handler' | 'whenReady'>) => Subscription,
): AsyncIterableIterator<StreamItem> {
  let reader: Subscriber<StreamItem> | undefined;
  let asking = false;
  let head: Job<unknown> | undefined;
  let latest: Job<unknown> | undefined;
  let listener: Executor<unknown> | undefined;
  /** Set while the body has an item. */
  let endTurn: (() => void) | undefined;

  const subscription = register({
    whenReady(job, executor) {
      listener = executor;
      latest = job;
      if (asking) return executor.requestSlot(job);
      head = job;
      executor.wait(job, 'reader', new Subscription(() => (head = undefined)));
      if (!endTurn) return;
      // The line has moved on while the body is still busy, so the body has timed out. It now publishes
      // as an outsider, and a circle through it could not be seen.
      executor.deferAll();
      job.ticket?.defer();
    },
    handler: (event, ctx) =>
      new Promise<void>((done) => {
        asking = false;
        endTurn = done;
        const { publish, sleep, attempt, events } = ctx;
        const item = {
          ...(event as BusEvent),
          publish,
          sleep,
          attempt,
          events,
          get signal(): AbortSignal {
            return ctx.signal;
          },
        };
        reader?.next(item);
      }),
  });

  function ask(): void {
    const job = head;
    if (listener) listener.defersAll = false;
    head = endTurn = undefined;
    asking = true;
    if (job) listener?.requestSlot(job);
  }

  const turns = new Observable<StreamItem>((subscriber) => {
    reader = subscriber;
    subscription.add(() => subscriber.complete());
    ask();
  });

  async function* read(): AsyncGenerator<StreamItem> {
    try {
      for await (const item of eachValueFrom(turns)) {
        yield item;
        endTurn?.();
        ask();
      }
    } finally {
      subscription.unsubscribe();
      // A `break` cannot be told from a throw, so a broker must deliver that item again.
      if (endTurn && latest?.ticket?.durable) latest.settle('cancelled');
      endTurn?.();
    }
  }

  const items = read();
  // These two wait behind a pending `next`, and skip `finally` before the first. So unsubscribing comes first.
  for (const method of ['return', 'throw'] as const) {
    const leave = items[method].bind(items);
    items[method] = (value: unknown): ReturnType<typeof leave> => {
      subscription.unsubscribe();
      return leave(value);
    };
  }
  return items;
}
