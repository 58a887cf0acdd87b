import { faultsOf } from '../../broker/faults.js';
import { batch } from '../../operators/batch.js';
import { dataOf, fail, range, same, sorted, type Cases } from './scene.js';

/** What a window or a batch holds is not done. */
export const holdCases: Cases = {
  async 'a keyed debounce stays within maxBacklog, and its failures come again'(scene) {
    const member = scene.member({}, { maxBacklog: 200 });
    const [failed, handled] = [new Set<unknown>(), new Set<unknown>()];
    let peak = 0;
    member.bus.on(
      'number',
      ({ data }) => {
        peak = Math.max(peak, member.bus.stats().backlog);
        if ((data as number) % 100 === 0 && !failed.has(data)) fail(failed.add(data));
        handled.add(data);
      },
      { debounceMs: 20, key: ({ data }) => data },
    );
    await member.bus.start();
    await scene.publish(scene.member(), 2000);
    await scene.until('all are handled', () => handled.size === 2000);
    same('whether the backlog stayed within its limit', peak <= 200, true);
    same('the count acknowledged early', member.transport.stats().acknowledgedEarly, 0);
  },

  async 'a batch holds its messages outside prefetch, ends early at maxHeld, and goes back at shutdown'(
    scene,
  ) {
    const first = scene.member({ prefetch: 5, maxHeld: 40 });
    const handled: number[] = [];
    first.bus
      .from('number')
      .pipe(batch({ size: 1000, maxWaitMs: 3_600_000 }))
      .listen((events) => handled.push(...dataOf(events)), { name: 'collect' });
    await first.bus.start();
    await scene.publish(first, 60, () => 'key');
    await scene.until('all are handled or held', () => handled.length + first.transport.stats().held === 60);
    await scene.until('a batch has ended early', () => handled.length > 0);
    const count = handled.length;
    same('whether it ended at maxHeld', count > 40 && count <= 45, true);
    await first.bus.shutdown();
    same('the count handled', handled.length, count);
    const second = await scene.collect();
    await scene.acknowledged(second, 60 - count);
    same('the rest', sorted(dataOf(second.events)), range(60).slice(count));
  },

  async 'a window that outlasts maxHoldMs runs on, and its failure is stored'(scene) {
    const member = scene.member({ maxHoldMs: 10, maxDeliveries: 2 });
    member.bus.on('number', (event) => fail(member.events.push(event)), { debounceMs: 1000 });
    await member.bus.start();
    await scene.publish(member, 1);
    await scene.until('there is a dead letter', () => member.transport.stats().deadLettered === 1);
    const { acknowledgedEarly } = member.transport.stats();
    same('the runs and the early acknowledgements', [member.events.length, acknowledgedEarly], [2, 1]);
    same('the warnings', scene.warnings(member), ['acknowledged-early', 'dead-letter']);
  },

  async 'a window holds its messages outside prefetch, and past maxHeld runs on without the oldest'(scene) {
    const first = scene.member({ prefetch: 2, maxHeld: 10 });
    first.bus.on('number', (event) => first.events.push(event), {
      name: 'collect',
      debounceMs: 3_600_000,
      key: ({ id }) => id,
    });
    await first.bus.start();
    await scene.publish(first, 13, () => 'key');
    await scene.acknowledged(first, 3);
    const { held, acknowledgedEarly } = first.transport.stats();
    same(
      'the runs, and the counts held and early',
      [first.events.length, held, acknowledgedEarly],
      [0, 10, 3],
    );
    same('the warnings', scene.warnings(first), ['acknowledged-early']);
    await first.bus.shutdown();
    const second = await scene.collect();
    await scene.acknowledged(second, 13 - first.events.length);
    same('the events of both', sorted(dataOf([...first.events, ...second.events])), range(13));
  },

  async 'a batch ends early at maxHoldMs, and each of its events comes again if it fails'(scene) {
    const member = scene.member({ maxHoldMs: 50 });
    const runs: number[] = [];
    member.bus
      .from('number')
      .pipe(batch({ size: 1000, maxWaitMs: 3_600_000 }))
      .listen((events) => {
        const hasNew = dataOf(events).some((n) => !runs.includes(n));
        runs.push(...dataOf(events));
        if (hasNew) fail();
        member.events.push(...events);
      });
    await member.bus.start();
    await scene.publish(member, 3);
    await scene.acknowledged(member, 3);
    same('the events', sorted(dataOf(member.events)), range(3));
    same('the count acknowledged early', member.transport.stats().acknowledgedEarly, 0);
  },

  async 'an event that fails its batch makes a dead letter of no other'(scene) {
    const member = scene.member({ maxDeliveries: 2 });
    member.bus
      .from('number')
      .pipe(batch({ size: 20, maxWaitMs: 3_600_000 }))
      .listen((events) => (dataOf(events).includes(7) ? fail() : member.events.push(...events)));
    await member.bus.start();
    await scene.publish(member, 20);
    await scene.acknowledged(member, 20);
    same('the count of dead letters', member.transport.stats().deadLettered, 1);
    same('the count handled', member.events.length, 19);
  },

  async 'what a batch and a window held in a crash goes to the next process'(scene) {
    const first = scene.member({ prefetch: 5 });
    first.bus
      .from('number')
      .pipe(batch({ size: 1000, maxWaitMs: 3_600_000 }))
      .listen(() => {});
    first.bus.on('other', () => {}, { debounceMs: 3_600_000 });
    await first.bus.start();
    await scene.publish(first, 20);
    await first.bus.publish('other', 20);
    await scene.until('all are held', () => first.transport.stats().held === 21);
    faultsOf(first.transport).crash();
    const second = await scene.collect();
    await scene.acknowledged(second, 21);
    same('the events', sorted(dataOf(second.events)), range(21));
  },
};
