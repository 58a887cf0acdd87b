import { faultsOf } from '../../broker/faults.js';
import type { ListenerOptions } from '../../bus/index.js';
import { PermanentError } from '../../engine/errors.js';
import { dataOf, fail, HOUR, latch, same, type Cases, type Scene } from './scene.js';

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

/** A failure concerns one listener. */
export const retryCases: Cases = {
  'a redelivery passes the throttle that admitted it': (scene) =>
    failsUntilDead(scene, { throttleMs: 3_600_000 }),

  'a once listener stays reachable for its redelivery': (scene) => failsUntilDead(scene, { once: true }),

  async 'a once listener ends when its redelivery succeeds'(scene) {
    const member = scene.member();
    const once = member.bus.on('number', (event) => member.events.push(event) === 1 && fail(), {
      once: true,
    });
    await member.bus.start();
    await scene.publish(member, 1);
    await scene.acknowledged(member, 1);
    same('the runs, and whether it has ended', [member.events.length, once.closed], [2, true]);
  },

  async 'a redelivery passes drop_newest on a saturated bus'(scene) {
    const member = scene.member({}, { maxConcurrentDispatches: 1 });
    const { opened, open } = latch();
    const options = { backpressure: 'drop_newest', priority: 1 } as const;
    member.bus.on('number', async (event) => member.events.push(event) === 1 && fail(), options);
    member.bus.on('number', () => opened);
    await member.bus.start();
    await scene.publish(member, 1);
    await scene.until(
      'its pause is over',
      () => member.transport.stats().redelivered === 1 && member.transport.stats().pausing === 0,
    );
    open();
    await scene.until('it has run again', () => member.events.length === 2);
  },

  'a redelivery does not wait out its debounce again': (scene) => failsUntilDead(scene, { debounceMs: 1 }),

  async "a listener's own maxDeliveries outranks the transport's"(scene) {
    const member = scene.member({ maxDeliveries: 1 });
    member.bus.on('number', (event) => fail(member.events.push(event)), { maxDeliveries: 3 });
    await member.bus.start();
    await scene.publish(member, 1);
    await scene.acknowledged(member, 1);
    same('the runs', member.events.length, 3);
  },

  async 'under restart, a retry gives way to a newer event, even one that has finished'(scene) {
    const member = scene.member({ redeliveryDelayMs: HOUR });
    member.bus.on('number', (event) => member.events.push(event) === 1 && fail(), { mode: 'restart' });
    await member.bus.start();
    await member.bus.publish('number', 0, { key: 'key' });
    await scene.pausing(member, 1);
    await member.bus.publish('number', 1, { key: 'key' });
    await scene.acknowledged(member, 2);
    same(
      'the runs, and the retries that wait',
      [dataOf(member.events), member.transport.stats().pausing],
      [[0, 1], 0],
    );
  },

  async 'a dead letter names its listener, and a replay goes to that one, if there are lanes'(scene) {
    const member = scene.member();
    const { deadLetters } = member.transport;
    const runs = [0, 0, 0];
    for (const [index, app] of ['one', 'two', 'two'].entries()) {
      const handler = (): void => {
        if (++runs[index]! < 3 && index === 2) throw new PermanentError('hopeless');
      };
      member.bus.on('number', handler, { app, name: 'job' });
    }
    await member.bus.start();
    await scene.publish(member, 1);
    await scene.acknowledged(member, 1);
    same(
      'the dead letters',
      (await deadLetters.list()).map(({ listener, attempts }) => [listener, attempts]),
      [[{ app: 'two', name: 'job', index: 1 }, 1]],
    );
    await deadLetters.replay();
    await scene.acknowledged(member, 2);
    const others = scene.capabilities.lanes ? 1 : 2;
    same('the runs', runs, [others, others, 2]);
    await deadLetters.replay({ allListeners: true });
    await scene.acknowledged(member, 3);
    same('the runs after a replay to all', runs, [others + 1, others + 1, 3]);
  },

  async 'the count of failures outlasts a shutdown, if there are lanes'(scene) {
    const first = await scene.collect({ redeliveryDelayMs: HOUR }, fail);
    await scene.publish(first, 1);
    await scene.pausing(first, 1);
    await first.bus.shutdown();
    const second = await scene.collect({ maxDeliveries: 5 }, fail);
    await scene.acknowledged(second, 1);
    same('the runs in the second process', second.events.length, scene.capabilities.lanes ? 4 : 5);
  },

  async 'the count of failures outlasts a crash, if the broker keeps it'(scene) {
    if (!scene.capabilities.keepsFailureCounts) return;
    const first = await scene.collect({ redeliveryDelayMs: HOUR }, fail);
    await scene.publish(first, 1);
    await scene.until('the retry is in its lane', () => {
      const { postponed, unacknowledged } = first.transport.stats();
      return postponed === 1 && unacknowledged === 1;
    });
    faultsOf(first.transport).crash();
    const second = await scene.collect({ maxDeliveries: 3 }, fail);
    await scene.acknowledged(second, 1);
    same('the runs in the second process', second.events.length, 2);
  },
};
