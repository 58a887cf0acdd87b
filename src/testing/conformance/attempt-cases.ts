import type { BusEvent, ListenerOptions } from '../../bus/index.js';
import { faultsOf } from '../../broker/faults.js';
import { dataOf, fail, latch, never, range, same, sorted, unique, type Cases, type Scene } from './scene.js';

/** The number 5 kills each process that handles it, and another takes over. */
async function killsItsProcess(scene: Scene, count: number, options: ListenerOptions): Promise<void> {
  if (!scene.capabilities.isolatesCrashes) return;
  const handled = new Set<number>();
  let deaths = 0;
  for (let isDead = true; isDead;) {
    isDead = false;
    const member = scene.member({ maxDeliveries: 1, prefetch: 20 });
    const handler = async ({ data }: BusEvent): Promise<void> => {
      if (data === 5 && !isDead) {
        isDead = true;
        faultsOf(member.transport).crash();
      }
      await Promise.resolve();
      if (!isDead) handled.add(data as number);
    };
    member.bus.on('number', handler, options);
    await member.bus.start();
    if (deaths === 0) await scene.publish(scene.member(), count, () => 'key');
    const isDone = (): boolean => handled.size === count - 1 && member.transport.stats().deadLettered === 1;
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
    range(count).filter((n) => n !== 5),
  );
}

/** Only a failed run uses up an attempt, and only a message that kills its process is given up without one. */
export const attemptCases: Cases = {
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

  async 'lost connections use no attempt'(scene) {
    const member = scene.member({ maxDeliveries: 2 });
    const cuts = [latch(), latch()];
    // A lost connection aborts a `queued` handler, since its key may go to another process.
    member.bus.on('number', (event) => cuts[member.events.push(event) - 1]?.opened ?? fail(), {
      mode: 'queued',
    });
    await member.bus.start();
    await scene.publish(member, 1, () => 'key');
    for (const [index, { open }] of cuts.entries()) {
      await scene.until('it runs', () => member.events.length > index);
      await scene.copied(member, 1);
      faultsOf(member.transport).disconnect();
      open();
    }
    await scene.until('there is a dead letter', () => member.transport.stats().deadLettered === 1);
    same('the runs', member.events.length, 4);
  },

  async 'a handler that outlives its connection is not run again when its message comes back'(scene) {
    const { opened, open } = latch();
    const member = await scene.collect({}, () => opened);
    await scene.publish(member, 1);
    await scene.until('it runs', () => member.events.length === 1);
    faultsOf(member.transport).disconnect();
    await scene.until('it has come back', () => member.transport.stats().received === 2);
    open();
    await scene.acknowledged(member, 1);
    same('the runs', member.events.length, 1);
  },

  async 'a process that joins the group costs no event and no attempt'(scene) {
    const first = scene.member({ maxDeliveries: 1, prefetch: 10 });
    const { opened, open } = latch();
    const options = { name: 'collect', concurrency: 1 } as const;
    first.bus.on('*', (event) => first.events.push(event) && opened, options);
    await first.bus.start();
    await scene.publish(first, 100, (n) => `key-${n}`);
    await scene.until('the line is full', () => first.bus.stats().backlog === 10);
    const second = await scene.collect({ maxDeliveries: 1 });
    await scene.until('the second has its share', () => second.events.length > 0);
    open();
    await scene.until(
      'all have run',
      () => unique(dataOf([...first.events, ...second.events])).length === 100,
    );
    same('the dead letters', await second.transport.deadLetters.list(), []);
  },

  'a message that kills its process becomes a dead letter, if the broker can isolate it': (scene) =>
    killsItsProcess(scene, 1000, {}),

  'a message that kills its process after a window becomes one too, if the broker can isolate it': (scene) =>
    killsItsProcess(scene, 10, { debounceMs: 20, key: ({ id }) => id }),
};
