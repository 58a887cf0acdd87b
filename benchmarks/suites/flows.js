import { createBus } from 'headgate';
import { batch, mode } from 'headgate/operators';
import { bufferTime, concatMap, filter, map, scan, Subject } from 'rxjs';
import { timePublishes } from '../publish-loop.js';

const SIZE = 500;
const MAX_WAIT_MS = 1000;

function onBus(listen) {
  const bus = createBus({ ambientContext: false });
  listen(bus);
  return { publish: bus.publish };
}

/** A publish does not wait for a stock operator's work, so a pass ends when the bus is idle. */
function throughQueue(operator) {
  const bus = createBus({ ambientContext: false });
  bus
    .from('reading')
    .pipe(operator)
    .listen(() => {});
  return { publish: bus.publish, drain: bus.idle };
}

/** For a peer with no backpressure: a pass ends when all that it sent has been handled. */
function draining(handler, start) {
  let open = 0;
  let drained;
  const send = start(async (values) => {
    await handler(values);
    if ((open -= values.length) === 0) drained?.();
  });
  return {
    publish: (topic, data) => (open++, send({ topic, data })),
    drain: () => open > 0 && new Promise((resolve) => (drained = resolve)),
  };
}

const contenders = {
  'a flow': (handler) =>
    onBus((bus) =>
      bus
        .from('reading')
        .pipe(
          map(({ data }) => data),
          filter((value) => value >= 0),
          scan((highest, value) => Math.max(highest, value), 0),
        )
        .listen(handler),
    ),

  '`bus.on`, by hand'(handler) {
    let highest = 0;
    return onBus((bus) =>
      bus.on('reading', ({ data }) => handler((highest = Math.max(highest, data))), {
        where: ({ data }) => data >= 0,
      }),
    );
  },

  concatMap: (handler) => throughQueue(concatMap(handler)),

  "`mode('queued')`": (handler) => throughQueue(mode('queued', handler)),

  '`bus.on`': (handler) => onBus((bus) => bus.on('reading', handler)),

  batch: (handler) =>
    onBus((bus) =>
      bus
        .from('reading')
        .pipe(batch({ size: SIZE, maxWaitMs: MAX_WAIT_MS }))
        .listen(handler, { mode: 'queued' }),
    ),

  'bufferTime and concatMap': (handler) =>
    draining(handler, (handle) => {
      const events = new Subject();
      events
        .pipe(
          bufferTime(MAX_WAIT_MS, null, SIZE),
          filter((values) => values.length > 0),
          concatMap(handle),
        )
        .subscribe();
      return (event) => events.next(event);
    }),

  async "Effect's groupedWithin"(handler) {
    const { Effect, Queue, Stream } = await import('effect');
    return draining(handler, (handle) => {
      const queue = Effect.runSync(Queue.unbounded());
      const groups = Stream.groupedWithin(Stream.fromQueue(queue), SIZE, MAX_WAIT_MS);
      Effect.runFork(Stream.runForEach(groups, (group) => Effect.promise(() => handle([...group]))));
      return (event) => queue.unsafeOffer(event);
    });
  },
};

export async function measure({ contender }, scale) {
  let handled = 0;
  const emitter = await contenders[contender](async (value) => void (handled += value.length ?? 1));
  const { published, ...cost } = await timePublishes(emitter, ['reading'], Math.ceil(60 * scale) * SIZE);
  if (handled !== published) throw new Error(`Expected ${published} values, but saw ${handled}`);
  return cost;
}

export const rows = [
  ['A flow of `map`, `filter` and `scan`', 'a flow', '`bus.on`, by hand'],
  ['A flow of `concatMap`', 'concatMap', "`mode('queued')`"],
  ...['`bus.on`', 'bufferTime and concatMap', "Effect's groupedWithin"].map((peer) => [
    'A flow through `batch` of 500',
    'batch',
    peer,
  ]),
].map(([work, ours, peer]) => ({ work, ours: { contender: ours }, peer: { contender: peer } }));
