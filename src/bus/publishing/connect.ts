import { isObservable, merge, Subscription, take, type Observable } from 'rxjs';
import type { Wait } from '../../engine/slots/lending.js';
import { Turn } from '../../engine/turn.js';
import { aSignal, check, checkOptions, isObject } from '../../support/check.js';
import { nextTurn } from '../../support/next-turn.js';
import { onAbort } from '../../support/on-abort.js';
import { Sink } from '../../support/sink.js';
import { BusClosedError, BusWarning } from '../errors.js';
import { optionsOf, type Item } from './item.js';
import type { Publisher } from './publisher.js';

export interface ConnectOptions {
  /** Aborting it stops the reading, as a shutdown does. What was published is still delivered. */
  signal?: AbortSignal | undefined;
}

export type Source<Item> = Observable<Item> | AsyncIterable<Item> | Iterable<Item>;

/** A source that is always ready gives way after this many items, or when its turn is over. */
const ITEMS_PER_TURN = 1024;

/** Publishes the items of one source, for `bus.connect`. */
export function connect(
  publisher: Publisher,
  source: Source<Item>,
  options?: ConnectOptions | number,
): Promise<void> {
  const { caller } = publisher.core.ambient;
  // `sources.map(bus.connect)` passes an index.
  const given = options === undefined || typeof options === 'number' ? {} : options;
  const feedAs = (wait?: Wait): Promise<void> => feed(publisher, source, given, wait);
  return caller ? publisher.asHandler(caller, feedAs) : feedAs();
}

function feed(
  publisher: Publisher,
  source: Source<Item>,
  options: ConnectOptions,
  wait: Wait | undefined,
): Promise<void> {
  return new Promise((resolve, reject) => {
    checkOptions('connect', options, { signal: aSignal });
    check('connect', 'source', source, [
      'an Observable, an iterable or an async iterable',
      (value) =>
        isObservable(value) ||
        (isObject(value) && (Symbol.iterator in value || Symbol.asyncIterator in value)),
    ]);
    const { core } = publisher;
    const { signal } = options;
    const inHandler = (): boolean => !!wait?.hold.job;
    /** A shutdown lets a running handler finish its connection. */
    const mustEnd = (): boolean => core.state !== 'open' && !inHandler();
    if (mustEnd()) throw new BusClosedError('Cannot connect: the bus was shut down');
    if (signal?.aborted) return resolve();

    /** Open for as long as items are wanted. */
    const reading = new Subscription();
    /** The source, and each event that has not ended. */
    let open = 1;
    const release = (): void => {
      if (--open === 0) resolve();
    };
    const fail = (error: unknown): void => {
      reject(error);
      reading.unsubscribe();
    };

    function publish(item: Item): Promise<unknown> | void {
      if (mustEnd()) return reading.unsubscribe();
      const details = optionsOf('connect', 'each item', item);
      open++;
      // A handler publishes inline, and must not wait for a delivery that was deferred for its own sake.
      const inline = inHandler();
      const request = {
        options: { ...details, background: !inline },
        wait,
        onEnded: inline ? undefined : release,
      };
      const receipt = publisher.accept(item.topic, item.data, request);
      return (inline ? receipt.then(release) : receipt).catch(fail);
    }

    reading.add(() => void Promise.resolve().then(release));
    reading.add(signal && onAbort(signal, () => reading.unsubscribe()));
    reading.add(merge(core.closing$, core.closed$).subscribe(() => mustEnd() && reading.unsubscribe()));

    if (isObservable(source)) {
      const sink = new Sink<Item>({
        next(item) {
          try {
            void publish(item);
          } catch (error) {
            fail(error);
          }
        },
        error: fail,
        complete: () => reading.unsubscribe(),
      });
      reading.add(sink);
      source.subscribe(sink);
    } else {
      pull(source, { publisher, reading, publish, inHandler }).then(() => reading.unsubscribe(), fail);
    }
  });
}

interface Pulling {
  publisher: Publisher;
  reading: Subscription;
  publish: (item: Item) => unknown;
  /** A running handler may not pause at a full backlog: the backlog may be waiting for its slot. */
  inHandler: () => boolean;
}

async function pull(
  source: AsyncIterable<Item> | Iterable<Item>,
  { publisher, reading, publish, inHandler }: Pulling,
): Promise<void> {
  // Not `for await`, which cannot give a source back while it is silent.
  const iterator =
    Symbol.asyncIterator in source ? source[Symbol.asyncIterator]() : source[Symbol.iterator]();
  let exhausted = false;
  const giveBack = async (): Promise<unknown> => exhausted || iterator.return?.();
  reading.add(() => void giveBack().catch(console.error));

  const { backlog, runner, workEnded$ } = publisher.core;

  /** Before an item is read its topic is unknown, and it may be the event that a stalled backlog waits for. */
  const mustPause = (item?: Item): boolean =>
    backlog.full &&
    !inHandler() &&
    !reading.closed &&
    !(item ? publisher.hasRoomFor(String(item.topic)) : backlog.isStalled);

  /** It listens only while it waits, so an idle source costs a publish nothing. */
  const workEnded = (): Promise<void> =>
    new Promise((resolve) => {
      const waiting = workEnded$.pipe(take(1)).subscribe();
      waiting.add(() => resolve());
      reading.add(waiting);
    });

  const turn = new Turn(runner.clock);
  reading.add(() => turn.reset());
  let items = 0;
  while (!reading.closed) {
    const next = await iterator.next();
    exhausted = !!next.done;
    if (next.done) return;
    while (mustPause(next.value)) await workEnded();
    if (reading.closed) {
      const message = 'connect has ended, so the item that its source was making is not published';
      return publisher.core.warn(new BusWarning('unsent', message, { cause: [next.value] }));
    }
    await publish(next.value);
    if (++items === ITEMS_PER_TURN || (!reading.closed && turn.isOver)) {
      await nextTurn();
      items = 0;
      turn.reset();
    }
    // Pausing here too leaves the next item in its source, where a shutdown cannot lose it.
    while (mustPause()) await workEnded();
  }
}
