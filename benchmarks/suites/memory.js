import { setImmediate as nextTurn } from 'node:timers/promises';
import { createBus } from 'headgate';
import { countedHandlers, retainedHeap } from '../measure.js';

export const rounds = 1;

const MB = 2 ** 20;

/** The most heap retained at any of 20 points, while a producer outruns handlers that each take a turn. */
async function connect(scale) {
  const total = Math.ceil(10_000_000 * scale);
  const bus = createBus();
  const handlers = countedHandlers();
  const count = handlers.make();
  bus.on('reading', () => nextTurn().then(count));
  let peak = 0;
  function* readings() {
    for (let data = 0; data < total; data++) {
      if (data % Math.ceil(total / 20) === 0) peak = Math.max(peak, retainedHeap());
      yield { topic: 'reading', data };
    }
  }
  await bus.connect(readings());
  handlers.expect(total);
  return peak;
}

async function distinct(scale) {
  const total = Math.ceil(1_000_000 * scale);
  const bus = createBus();
  const handlers = countedHandlers();
  const key = (event) => event.data;
  bus.on('device.*', handlers.make(), { mode: 'queued', key });
  bus.on('device.*', handlers.make(), { debounceMs: 1, key });
  bus.on('device.*', handlers.make(), { throttleMs: 1, key });
  function* events() {
    for (let data = 0; data < total; data++) yield { topic: `device.${data}`, data };
  }
  const before = retainedHeap();
  await bus.connect(events());
  const growth = retainedHeap() - before;
  handlers.expect(total * bus.stats().listeners.length);
  return growth;
}

/** Each has a topic of its own, and the name of that is counted too. */
function idleListener(scale) {
  const total = Math.ceil(50_000 * scale);
  const bus = createBus();
  const handler = countedHandlers().make();
  const before = retainedHeap();
  for (let index = 0; index < total; index++) bus.on(`sensor.${index}`, handler);
  return (retainedHeap() - before) / bus.stats().listeners.length;
}

export async function measure({ scenario }, scale) {
  const bytes = await { connect, distinct, idleListener }[scenario](scale);
  return { bytes, MB: bytes / MB };
}

export const rows = [
  ['10,000,000 through `connect`, peak retained heap', 'connect', 'MB'],
  ['1,000,000 topics and keys, heap growth', 'distinct', 'MB'],
  ['An idle listener', 'idleListener', 'bytes'],
].map(([work, scenario, unit]) => ({ work, ours: { scenario }, figure: unit, unit }));
