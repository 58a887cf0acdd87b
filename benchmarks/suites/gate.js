import { createSemaphore, gate } from 'headgate/operators';
import pLimit from 'p-limit';
import { mergeMap, Subject } from 'rxjs';
import { countedHandlers, PASSES, retainedHeap, steadyCost, timeEach } from '../measure.js';

function piped(operator, onResult) {
  const items = new Subject();
  items.pipe(operator).subscribe(onResult);
  return (item) => items.next(item);
}

/** Each returns the function that submits one item, to be run at most 50 at a time. */
const limiters = {
  gate: (work, onResult) => piped(gate(createSemaphore(50), work), onResult),
  'mergeMap(fn, 50)': (work, onResult) => piped(mergeMap(work, 50), onResult),
  'p-limit'(work, onResult) {
    const limit = pLimit(50);
    return (item) => void limit(work, item).then(onResult);
  },
};

export async function measure({ contender, items, batch = items, weigh, steady }, scale) {
  const handlers = countedHandlers();
  let outstanding = 0;
  let finishBatch;
  const submit = limiters[contender](handlers.make(), () => --outstanding === 0 && finishBatch());
  function submitBatch(size) {
    outstanding = size;
    for (let item = 0; item < size; item++) submit(item);
    return new Promise((resolve) => (finishBatch = resolve));
  }

  const warmUp = Math.ceil(100 * scale);
  for (let round = 0; round < warmUp; round++) await submitBatch(1000);

  const size = Math.ceil(batch * scale);
  const batches = items / batch;
  let figures;
  if (weigh) {
    const before = retainedHeap();
    const drained = submitBatch(size);
    figures = { bytes: (retainedHeap() - before) / size };
    await drained;
  } else {
    figures = await (steady ? steadyCost : timeEach)(size * batches, async () => {
      for (let round = 0; round < batches; round++) await submitBatch(size);
    });
  }
  handlers.expect(warmUp * 1000 + size * batches * (steady ? PASSES : 1));
  return figures;
}

const batched = (contender) => ({ contender, items: 30_000, batch: 1000, steady: true });
/** Both sizes do the same number of items in all, so that neither is timed over a shorter run. */
const backlog = (batch) => ({ contender: 'gate', items: 1_000_000, batch });

export const rows = [
  ...['mergeMap(fn, 50)', 'p-limit'].map((peer) => ({
    work: '`gate`, batches of 1,000',
    ours: batched('gate'),
    peer: batched(peer),
  })),
  {
    work: '`gate`, backlogs of 1,000,000',
    ours: backlog(1_000_000),
    peer: backlog(100_000),
    peerName: 'itself, backlogs of 100,000',
  },
  {
    work: '`gate`, each waiting item',
    ours: { contender: 'gate', items: 1_000_000, weigh: true },
    figure: 'bytes',
    unit: 'bytes',
  },
];
