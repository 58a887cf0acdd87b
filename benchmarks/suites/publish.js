import { emitters } from '../emitters.js';
import { countedHandlers } from '../measure.js';
import { timePublishes } from '../publish-loop.js';

const SLOW = new Set(['@rxfx/bus', "Effect's PubSub"]);

export async function measure({ contender, listeners }, scale) {
  const emitter = await emitters[contender]();
  const handlers = countedHandlers();
  const topic = emitter.name(['order', 'placed']);
  for (let index = 0; index < listeners; index++) emitter.on(topic, handlers.make());
  const count = Math.ceil(((SLOW.has(contender) ? 3000 : 40_000) * scale) / listeners);
  const { published, ...times } = await timePublishes(emitter, [topic], count);
  handlers.expect(published * listeners);
  return times;
}

const comparisons = [
  ['lean', 'mqemitter'],
  ['defaults', 'emittery'],
  ['lean', 'Subject and mergeMap'],
  ['lean', '@rxfx/bus'],
  ['lean', 'eventemitter2'],
  ['lean', "Effect's PubSub"],
  ['lean', 'eventemitter3'],
];

export const rows = comparisons.flatMap(([settings, peer]) =>
  [1, 10].map((listeners) => ({
    work: `Publish to ${listeners}, ${settings}`,
    ours: { contender: `Headgate, ${settings}`, listeners },
    peer: { contender: peer, listeners },
  })),
);
