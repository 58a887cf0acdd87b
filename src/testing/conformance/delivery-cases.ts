import type { BusEvent } from '../../bus/index.js';
import { dataOf, latch, range, same, sorted, type Cases, type Member, type Scene } from './scene.js';

/** Two members of one group, once the broker has settled on sharing between them. */
async function pair(scene: Scene): Promise<Member[]> {
  const members = await Promise.all(range(2).map(() => scene.collect({ prefetch: 2 })));
  let probes = 0;
  await scene.until('both members get events', async () => {
    await Promise.all(
      range(5).map(() => members[0]!.bus.publish('probe', null, { key: `probe-${probes++}` })),
    );
    return members.every(({ events }) => events.length > 0);
  });
  return members;
}

const numbersOf = ({ events }: Member): number[] => dataOf(events.filter(({ topic }) => topic === 'number'));

export const deliveryCases: Cases = {
  async 'an event arrives as it was published'(scene) {
    const consumer = await scene.collect();
    const published: BusEvent[] = [];
    const { bus } = scene.member(
      {},
      {
        interceptor: {
          publish(event, next) {
            published.push(Object.assign(event, { extensions: { traceparent: '00-1-2-01' } }));
            return next();
          },
          handle: (_event, _listener, next) => next(),
        },
      },
    );
    await bus.publish('a *.#/é\n', { text: '"\\\u0000😀\ud800', list: [1.5, null, true] }, { key: 'ключ' });
    await scene.acknowledged(consumer, 1);
    const added = { source: 'headgate', datacontenttype: 'application/json' };
    const fields = (event: object): unknown => Object.entries(event).sort(([a], [b]) => a.localeCompare(b));
    same('the event', consumer.events.map(fields), [fields({ ...published[0], ...added, key: 'ключ' })]);
  },

  async 'an event just under the size limit arrives'(scene) {
    const member = await scene.collect();
    await member.bus.publish('large', 'x'.repeat(999_000));
    await scene.acknowledged(member, 1);
    same('its length', (member.events[0]!.data as string).length, 999_000);
  },

  async 'every group gets every event, once'(scene) {
    if (!scene.capabilities.severalGroups) return;
    const members = [await scene.collect({ group: 'one' }), await scene.collect({ group: 'two' })];
    await scene.publish(scene.member(), 300);
    for (const member of members) {
      await scene.acknowledged(member, 300);
      same('the events', sorted(numbersOf(member)), range(300));
    }
  },

  async 'the members of a group share its events, by key if the broker can'(scene) {
    const members = await pair(scene);
    await scene.publish(members[0]!, 200, (n) => `key-${n % 20}`);
    await scene.until('all have arrived', () => members.flatMap(numbersOf).length >= 200);
    same('the events', sorted(members.flatMap(numbersOf)), range(200));
    if (!scene.capabilities.keyAffinity) return;
    const keys = members.flatMap((member) => [...new Set(numbersOf(member).map((n) => n % 20))]);
    same('the keys of each member, together', sorted(keys), range(20));
  },

  async 'a lone consumer gets events in order: all of them, or those of each key'(scene) {
    const member = await scene.collect();
    await scene.publish(member, 1500, (n) => `key-${n % 7}`);
    await scene.acknowledged(member, 1500);
    const numbers = numbersOf(member);
    const lines = scene.capabilities.totalOrder
      ? [numbers]
      : range(7).map((k) => numbers.filter((n) => n % 7 === k));
    same('the events', sorted(numbers), range(1500));
    for (const line of lines) same('the order', line, sorted(line));
  },

  async 'an event that precedes every group is kept, or else its publish rejects'(scene) {
    const outcome = await scene.publish(scene.member(), 1).then(
      () => 'confirmed',
      () => 'rejected',
    );
    same('the publish', outcome, scene.capabilities.keepsEventsWithoutGroup ? 'confirmed' : 'rejected');
    if (outcome === 'confirmed') await scene.acknowledged(await scene.collect(), 1);
  },

  async 'a group that comes back gets what it missed, and nothing that it acknowledged'(scene) {
    const other = scene.capabilities.severalGroups ? await scene.collect({ group: 'other' }) : undefined;
    const publisher = scene.member();
    const first = await scene.collect();
    await scene.publish(publisher, 50, () => 'key');
    await scene.acknowledged(first, 50);
    await first.bus.shutdown();
    await publisher.bus.publish('number', 50, { key: 'key' });
    if (other) await scene.acknowledged(other, 51);
    await other?.bus.shutdown();
    const second = await scene.collect();
    await scene.acknowledged(second, 1);
    same('the events', numbersOf(second), [50]);
  },

  async 'shutdown waits for background publishes'(scene) {
    const consumer = await scene.collect();
    const { bus, transport } = scene.member({}, { maxBackgroundTasks: 20 });
    for (const n of range(100)) await bus.publish('number', n, { background: true });
    same('the result', await bus.shutdown({ timeoutMs: null }), { drained: true, cancelled: 0 });
    same('the count sent', transport.stats().sent, 100);
    await scene.acknowledged(consumer, 100);
    same('the events', sorted(numbersOf(consumer)), range(100));
  },

  async 'a message that matches no listener is acknowledged and counted'(scene) {
    const member = scene.member();
    member.bus.on('other', () => {});
    await member.bus.start();
    await scene.publish(member, 3);
    await scene.acknowledged(member, 3);
    same('the count unmatched', member.transport.stats().unmatched, 3);
  },

  async 'a lone listener has no more than prefetch messages out, and the rest wait in the broker'(scene) {
    const { opened, open } = latch();
    const member = await scene.collect({ prefetch: 5 }, () => opened);
    await scene.publish(member, 100);
    await scene.until('five are running', () => member.events.length >= 5);
    // The broker confirms this only after it could have sent a sixth.
    await member.bus.publish('number', 100);
    const { received, postponed } = member.transport.stats();
    same('the count received, and the count of copies', [received, postponed], [5, 0]);
    open();
    await scene.acknowledged(member, 101);
    same('the events', sorted(numbersOf(member)), range(101));
  },

  async 'a handler that awaits a publish completes while prefetch and slots are both full'(scene) {
    const member = scene.member({ prefetch: 2 }, { maxConcurrentDispatches: 1 });
    member.bus.on('number', ({ data }, ctx) => ctx.publish('echo', data));
    member.bus.on('echo', (event) => member.events.push(event));
    await member.bus.start();
    await scene.publish(member, 20);
    await scene.until('all have echoed', () => member.events.length >= 20);
    same('the echoes', sorted(dataOf(member.events)), range(20));
  },

  async 'the state goes from idle, through connected, to closed'(scene) {
    const { bus, transport } = scene.member();
    const states: string[] = [];
    transport.state$.subscribe(({ status }) => states.push(status));
    await bus.start();
    await bus.shutdown();
    same('the states', [...new Set(states)], ['idle', 'connecting', 'connected', 'closed']);
  },
};
