import type { Depth } from '../../broker/index.js';
import { dataOf, fail, same, sorted, type Cases } from './scene.js';

export const groupCases: Cases = {
  async 'a group can be declared, measured and deleted, if the broker manages groups'(scene) {
    if (!scene.capabilities.managesGroups) return;
    const { transport } = scene.member();
    const shows = (expected: Depth): Promise<void> =>
      scene.until(`the depth is ${JSON.stringify(expected)}`, async () => {
        const depth = await transport.depth();
        return Object.entries(expected).every(
          ([name, count]) => (depth[name as keyof Depth] ?? count) === count,
        );
      });
    await transport.declareGroup();
    await scene.publish(scene.member(), 3);
    await shows({ waiting: 3, unacknowledged: 0, retrying: 0, deadLetters: 0 });

    const member = await scene.collect({ maxDeliveries: 1 }, ({ data }) => data === 0 && fail());
    await scene.acknowledged(member, 3);
    await member.bus.shutdown();
    same('the events', sorted(dataOf(member.events)), [0, 1, 2]);
    await shows({ waiting: 0, unacknowledged: 0, retrying: 0, deadLetters: 1 });

    await transport.deleteGroup();
    const outcome = await transport.depth().catch(({ code }: { code?: string }) => code);
    same('the depth of a deleted group', outcome, 'refused');
  },
};
