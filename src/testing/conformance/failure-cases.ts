import type { BusEvent } from '../../bus/index.js';
import { dataOf, fail, never, range, same, sorted, type Cases } from './scene.js';

export const failureCases: Cases = {
  async 'a failed message comes again with the same id, to that listener alone'(scene) {
    const member = scene.member();
    const ids: string[] = [];
    member.bus.on('*', (event) => member.events.push(event));
    member.bus.on('*', ({ id }) => ids.push(id) < 3 && fail());
    await member.bus.start();
    await scene.publish(member, 1);
    await scene.acknowledged(member, 1);
    same('the ids', ids, [ids[0], ids[0], ids[0]]);
    same('the runs of the other listener', member.events.length, 1);
    same('the dead letters', await member.transport.deadLetters.list(), []);
  },

  async 'a message that always fails becomes a dead letter, and the next one runs'(scene) {
    const member = await scene.collect({ prefetch: 1, maxDeliveries: 3 }, ({ data }) => data === 0 && fail());
    await scene.publish(member, 2, () => 'key');
    await scene.acknowledged(member, 2);
    same('the runs', sorted(dataOf(member.events)), [0, 0, 0, 1]);
    for (const time of ['first', 'second']) {
      const letters = await member.transport.deadLetters.list();
      same(
        `the dead letters, listed a ${time} time`,
        letters.map(({ event, key, error, attempts }) => ({ event, key, error, attempts })),
        [{ event: member.events[0], key: 'key', error: 'collect: declined', attempts: 3 }],
      );
    }
  },

  async 'a replayed dead letter reaches its own group alone, and is removed'(scene) {
    let broken = true;
    const others = scene.capabilities.severalGroups ? [await scene.collect({ group: 'other' })] : [];
    const member = await scene.collect({ maxDeliveries: 1, prefetch: 1 }, () => broken && fail());
    const { deadLetters } = member.transport;
    await scene.publish(member, 4, () => 'key');
    await scene.acknowledged(member, 4);
    const ids = member.events.map(({ id }) => id);
    const listed = async (limit?: number): Promise<string[]> =>
      (await deadLetters.list({ limit })).map(({ id }) => id);
    broken = false;

    same('the first two', await listed(2), ids.slice(0, 2));
    same('those replayed by id', await deadLetters.replay({ ids: [ids[1]!] }), [ids[1]]);
    same('those discarded', await deadLetters.discard({ ids: [ids[2]!] }), [ids[2]]);
    same('the rest', await deadLetters.replay(), [ids[0], ids[3]]);
    same('those left', await listed(), []);
    await scene.acknowledged(member, 7);
    await member.bus.publish('number', 4, { key: 'key' });
    await scene.until('each has the last', () =>
      [member, ...others].every(({ events }) => events.at(-1)?.data === 4),
    );
    same('the events of its group', dataOf(member.events), [0, 1, 2, 3, 1, 0, 3, 4]);
    for (const other of others) same('the events of the other group', dataOf(other.events), range(5));
  },

  async 'an event of the largest size can become a dead letter'(scene) {
    const member = await scene.collect({ maxDeliveries: 1 }, fail);
    await member.bus.publish('large', '"'.repeat(499_800));
    await scene.acknowledged(member, 1);
    const [letter] = await member.transport.deadLetters.list();
    same('its length', (letter?.event?.data as string | undefined)?.length, 499_800);
  },

  async 'work that a shutdown cuts short goes to the next process'(scene) {
    const first = await scene.collect({}, ({ data }) => data === 1 && never());
    await scene.publish(first, 3, () => 'key');
    await scene.acknowledged(first, 2);
    same('the result', await first.bus.shutdown({ timeoutMs: 0 }), { drained: false, cancelled: 1 });
    const second = await scene.collect();
    await second.bus.publish('number', 3, { key: 'key' });
    const expected = scene.capabilities.individualAcks ? [1, 3] : [1, 2, 3];
    await scene.until('the rest have come', () => [1, 3].every((n) => dataOf(second.events).includes(n)));
    same('the events', sorted(dataOf(second.events)), expected);
  },

  async 'a delivery that restart cancels is acknowledged'(scene) {
    const member = scene.member();
    member.bus.on('number', (event) => member.events.push(event) && never(), { mode: 'restart' });
    await member.bus.start();
    await scene.publish(member, 3, () => 'key');
    await scene.acknowledged(member, 2);
    same('the runs', dataOf(member.events), range(3));
  },

  async 'a loss that the listener chose is acknowledged'(scene) {
    const member = scene.member();
    const keep = (event: BusEvent): unknown => member.events.push(event);
    member.bus.on('*', keep, { throttleMs: 3_600_000 });
    await member.bus.start();
    await scene.publish(member, 10);
    await scene.acknowledged(member, 10);
    same(
      'the runs and the redeliveries',
      [member.events.length, member.transport.stats().redelivered],
      [1, 0],
    );
  },
};
