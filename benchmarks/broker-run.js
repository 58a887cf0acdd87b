import { randomUUID } from 'node:crypto';
import { createBus } from 'headgate';
import { tsImport } from 'tsx/esm/api';
import { countedHandlers, timeEach } from './measure.js';

export const SLOTS = 50;
/** Messages that may be unacknowledged. It is a transport's default. */
export const PREFETCH = 100;
/** Sends that may await the broker's confirmation, for every contender. It is the bus's default. */
const WINDOW = 1000;

export const importServer = (name) => tsImport(`../test/transports/servers/${name}.ts`, import.meta.url);

/** `count` events, in arrays of one window each. */
export function* windowsOf(count) {
  for (let first = 0; first < count; first += WINDOW) {
    const length = Math.min(WINDOW, count - first);
    yield Array.from({ length }, (_, index) => ({ topic: 'order.placed', data: { id: first + index } }));
  }
}

/**
 * The bus as a contender. Its shutdown returns once the last acknowledgement is sent. With `keys`, the events take
 * turns among that many keys, and the listener keeps the order of each.
 */
export async function overBus(transport, handler, { keys } = {}) {
  const bus = createBus({ transport, maxConcurrentDispatches: SLOTS });
  bus.on('order.placed', handler, keys && { mode: 'queued', key: (event) => event.key });
  const optionsFor = ({ id }) => keys && { key: `account-${id % keys}` };
  await bus.start();
  return {
    async publish(count) {
      for (const events of windowsOf(count)) {
        await Promise.all(events.map(({ topic, data }) => bus.publish(topic, data, optionsFor(data))));
      }
    },
    finish: () => bus.shutdown(),
  };
}

/** Times `count` events from the first publish to the last acknowledgement, after a warm-up. */
export async function timeRoundTrips(open, count) {
  const handlers = countedHandlers();
  const handle = handlers.make();
  let outstanding;
  let allHandled;
  const { publish, finish } = await open(`bench-${randomUUID()}`, () => {
    if (--outstanding === 0) allHandled();
    return handle();
  });
  function send(events) {
    outstanding = events;
    return Promise.all([new Promise((resolve) => (allHandled = resolve)), publish(events)]);
  }

  const warmUp = Math.ceil(count / 4);
  await send(warmUp);
  const times = await timeEach(count, () => send(count).then(finish));
  handlers.expect(warmUp + count);
  return { ...times, rate: 1e9 / times.wall };
}
