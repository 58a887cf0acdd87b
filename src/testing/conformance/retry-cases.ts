import type { ListenerOptions } from '../../bus/index.js';
import { faultsOf } from '../../bus/transport/faults.js';
import { dataOf, fail, never, range, same, sorted, unique, type Cases, type Scene } from './scene.js';

async function failsUntilDead(scene: Scene, options: ListenerOptions): Promise<void> {
  const member = scene.member({ maxDeliveries: 3 });
  member.bus.on('number', (event) => fail(member.events.push(event)), options);
  await member.bus.start();
  await scene.publish(member, 1);
  await scene.acknowledged(member, 1);
  same(
    'the runs and the dead letters',
    [member.events.length, member.transport.stats().deadLettered],
    [3, 1],
  );
}

/** A failure concerns one listener, and only a failed run uses up an attempt. */
export const retryCases: Cases = {
  'a redelivery passes the throttle that admitted it': (scene) =>
    failsUntilDead(scene, { throttleMs: 3_600_000 }),

  'a once listener stays reachable for its redelivery': (scene) => failsUntilDead(scene, { once: true }),

  async 'a listener that always fails does not hold up a healthy one, if the broker can postpone'(scene) {
    const { postpones } = scene.capabilities;
    const member = await scene.collect({ prefetch: 20, redeliveryDelayMs: 3_600_000 });
    member.bus.on('number', () => fail(), { name: 'broken' });
    await scene.publish(member, 500);
    const expected = postpones ? 500 : 20;
    await scene.until('every failure waits', () => {
      const { postponed, pausing } = member.transport.stats();
      return (postpones ? postponed : pausing) === expected;
    });
    same('the runs of the healthy listener', member.events.length, expected);
    same('the events among them', unique(dataOf(member.events)).length, expected);
    same(
      'the warnings',
      member.warnings.map(({ code }) => code),
      postpones ? [] : ['pause-in-process'],
    );
  },

  async 'the count of failures passes to the next process, if the broker can postpone'(scene) {
    const first = await scene.collect({}, () => (first.events.length < 3 ? fail() : never()));
    await scene.publish(first, 1);
    await scene.until('the third attempt runs', () => first.events.length === 3);
    await first.bus.shutdown({ timeoutMs: 0 });
    const second = await scene.collect({ maxDeliveries: 5 }, fail);
    await scene.acknowledged(second, 1);
    same('the runs in the second process', second.events.length, scene.capabilities.postpones ? 3 : 5);
  },

  async 'shutdowns that time out use no attempt'(scene) {
    for (const round of range(4)) {
      const member = await scene.collect({ maxDeliveries: 3 }, never);
      if (round === 0) await scene.publish(member, 1);
      await scene.until('it runs', () => member.events.length === 1);
      await member.bus.shutdown({ timeoutMs: 0 });
    }
    const last = await scene.collect({ maxDeliveries: 3 }, fail);
    await scene.acknowledged(last, 1);
    same('the runs in the last process', last.events.length, 3);
  },

  async 'a message that kills its process becomes a dead letter, if the broker can isolate it'(scene) {
    if (!scene.capabilities.isolatesCrashes) return;
    const handled = new Set<number>();
    let deaths = 0;
    for (let isDead = true; isDead;) {
      isDead = false;
      const member = scene.member({ maxDeliveries: 1, prefetch: 20 });
      member.bus.on('number', async ({ data }) => {
        if (data === 5 && !isDead) {
          isDead = true;
          faultsOf(member.transport).crash();
        }
        await Promise.resolve();
        if (!isDead) handled.add(data as number);
      });
      await member.bus.start();
      if (deaths === 0) await scene.publish(scene.member(), 200, () => 'key');
      const isDone = (): boolean => handled.size === 199 && member.transport.stats().deadLettered === 1;
      await scene.until('it has died, or all are done', () => isDead || isDone());
      await member.bus.shutdown({ timeoutMs: isDead ? 0 : null });
      if (isDead && ++deaths > 3) throw new Error('the deaths: expected 3, got more');
    }
    const letters = await scene.member().transport.deadLetters.list();
    same(
      'the dead letters',
      letters.map(({ event }) => event?.data),
      [5],
    );
    same(
      'those handled',
      sorted(handled),
      range(200).filter((n) => n !== 5),
    );
  },
};
