import { PASSES, steadyCost } from './measure.js';

/** Times awaited publishes that rotate over `topics`. Each pass ends with `drain`, if the contender has one. */
export async function timePublishes({ publish, drain }, topics, count) {
  const cost = await steadyCost(count, async () => {
    for (let index = 0; index < count; index++) await publish(topics[index % topics.length], index);
    await drain?.();
  });
  return { published: PASSES * count, ...cost };
}
