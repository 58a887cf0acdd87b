import { faultsOf } from '../../broker/faults.js';
import { batch } from '../../operators/batch.js';
import { dataOf, fail, HOUR, range, same, sorted, type Cases } from './scene.js';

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
  },

  async 'a batch holds its messages outside prefetch and maxHeld, and they go back at shutdown'(scene) {
    const first = scene.member({ prefetch: 5, maxHeld: 10 });
    first.bus
      .from('number')
      .pipe(batch({ size: 1000, maxWaitMs: HOUR }))
      .listen((events) => first.events.push(...events), { name: 'collect' });
    await first.bus.start();
    await scene.publish(first, 60, () => 'key');
    await scene.until('all are held', () => first.transport.stats().held === 60);
    await first.bus.shutdown();
    same('the count handled', first.events.length, 0);
    const second = await scene.collect();
    await scene.acknowledged(second, 60);
    same('the events', sorted(dataOf(second.events)), range(60));
  },

  async 'a window that outlasts maxHoldMs runs once, and a kill in it loses nothing'(scene) {
    const first = scene.member({ maxHoldMs: 100 });
    first.bus.on('number', (event) => first.events.push(event), { name: 'short', debounceMs: 700 });
    first.bus.on('other', () => {}, { name: 'collect', debounceMs: HOUR });
    await first.bus.start();
    await first.bus.publish('other', 1, { key: 'key' });
    await first.bus.publish('number', 0, { key: 'key' });
    await scene.acknowledged(first, 1);
    same('the runs, and the count held', [dataOf(first.events), first.transport.stats().held], [[0], 1]);
    faultsOf(first.transport).crash();
    const second = await scene.collect();
    await scene.until('the next process has the other', () => dataOf(second.events).includes(1));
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
    await scene.until('all have come', () => second.events.length >= 21);
    same('the events', sorted(dataOf(second.events)), range(21));
  },
};
