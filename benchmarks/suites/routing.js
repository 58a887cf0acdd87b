import { emitters } from '../emitters.js';
import { countedHandlers } from '../measure.js';
import { timePublishes } from '../publish-loop.js';

/** 100 rooms of 100 sensors. Each sensor has a listener and each room a wildcard, so two match a topic. */
export async function measure({ contender, rotating }, scale) {
  const emitter = await emitters[contender]();
  const handlers = countedHandlers();
  const topics = [];
  for (let room = 0; room < 100; room++) {
    emitter.on(emitter.name([`room${room}`, '*']), handlers.make());
    for (let sensor = 0; sensor < 100; sensor++)
      topics.push(emitter.name([`room${room}`, `sensor${sensor}`]));
  }
  for (const topic of topics) emitter.on(topic, handlers.make());
  const count = Math.ceil(30_000 * scale);
  const { published, ...times } = await timePublishes(emitter, rotating ? topics : [topics[5050]], count);
  handlers.expect(published * 2);
  return times;
}

export const rows = [false, true].map((rotating) => ({
  work: `10,100 listeners, ${rotating ? 'rotating topics' : 'one hot topic'}, lean`,
  ours: { contender: 'Headgate, lean', rotating },
  peer: { contender: 'mqemitter', rotating },
}));
