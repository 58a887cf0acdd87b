import { concatMap, distinct, distinctUntilChanged, map, scan } from 'rxjs';
import { faultsOf } from '../../broker/faults.js';
import type { BusEvent } from '../../bus/index.js';
import { PermanentError } from '../../engine/errors.js';
import { batch, createSemaphore, gate } from '../../operators/index.js';
import {
  dataOf,
  fail,
  HOUR,
  latch,
  never,
  range,
  same,
  sorted,
  unique,
  type Cases,
  type Scene,
} from './scene.js';

/** 500 rows pass a gate and are saved in batches. The row 7 cannot be. */
async function oneBadRow(scene: Scene, error: Error): Promise<void> {
  const member = scene.member({ maxDeliveries: 4 });
  const [checked, saved] = [[] as number[], [] as number[]];
  const check = async ({ data }: { data: unknown }): Promise<number> =>
    checked[checked.push(data as number) - 1]!;
  member.bus
    .from('number')
    .pipe(gate(createSemaphore(4), check), batch({ size: 100, maxWaitMs: 200 }))
    .listen((rows) => {
      if (rows.includes(7)) throw error;
      saved.push(...rows);
    });
  await member.bus.start();
  await scene.publish(member, 500);
  await scene.acknowledged(member, 500);
  const letters = await member.transport.deadLetters.list();
  same(
    'the dead letters',
    letters.map(({ event }) => event?.data),
    [7],
  );
  same(
    'the rows saved',
    sorted(saved),
    range(500).filter((n) => n !== 7),
  );
  same('the rows that passed the gate', sorted(checked), range(500));
}

/** A retry goes on from where the event failed. */
export const flowCases: Cases = {
  async 'a scan counts an event once, however often its handler fails'(scene) {
    const member = scene.member();
    const sums: number[] = [];
    member.bus
      .from('number')
      .pipe(scan((sum, { data }) => sum + (data as number), 0))
      .listen((sum) => sums.push(sum) === 2 && fail());
    await member.bus.start();
    for (const n of [10, 20]) await member.bus.publish('number', n, { key: 'key' });
    await scene.acknowledged(member, 2);
    same('the sums', sums, [10, 30, 30]);
  },

  async 'distinctUntilChanged does not swallow a retry'(scene) {
    const member = scene.member();
    let runs = 0;
    member.bus
      .from('number')
      .pipe(
        map(({ data }) => data),
        distinctUntilChanged(),
      )
      .listen(() => ++runs === 1 && fail());
    await member.bus.start();
    await scene.publish(member, 1);
    await scene.acknowledged(member, 1);
    same('the runs and the dead letters', [runs, member.transport.stats().deadLettered], [2, 0]);
  },

  'one bad row in a batch makes one dead letter': (scene) => oneBadRow(scene, new Error('declined')),

  'so does one that throws a PermanentError': (scene) => oneBadRow(scene, new PermanentError('hopeless')),

  async 'after a lost connection, a flow goes on with the events that it had, and counts none twice'(scene) {
    const member = scene.member({ maxDeliveries: 1 });
    const { opened, open } = latch();
    const counts: number[] = [];
    member.bus
      .from('number')
      .pipe(
        distinct(({ id }) => id),
        scan((count) => count + 1, 0),
      )
      .listen((count) => counts.push(count) && opened, { mode: 'queued' });
    await member.bus.start();
    await scene.publish(member, 5, () => 'key');
    await scene.until('all are in line', () => member.bus.stats().backlog === 5);
    faultsOf(member.transport).disconnect();
    open();
    await scene.acknowledged(member, 5);
    same(
      'the counts, and the dead letters',
      [counts, member.transport.stats().deadLettered],
      [[1, 2, 3, 4, 5], 0],
    );
  },

  async 'a stock concatMap has no event acknowledged before its work is done, so a kill loses none'(scene) {
    const first = scene.member({ prefetch: 20 });
    const done: number[] = [];
    const save = async ({ data }: BusEvent): Promise<unknown> => (done.length < 5 ? data : never());
    first.bus
      .from('number')
      .pipe(concatMap(save))
      .listen((n) => done.push(n as number), { name: 'collect' });
    await first.bus.start();
    await scene.publish(first, 100, () => 'key');
    await scene.acknowledged(first, 5);
    await scene.until('its queue is full', () => first.bus.stats().backlog === 20);
    same(
      'those done, and the count acknowledged',
      [done, first.transport.stats().acknowledged],
      [range(5), 5],
    );
    faultsOf(first.transport).crash();
    const second = await scene.collect();
    await scene.until(
      'the next process has the rest',
      () => unique([...done, ...dataOf(second.events)]).length === 100,
    );
  },

  async 'a kill loses nothing of a keyed debounce with 5,000 keys'(scene) {
    const first = scene.member();
    first.bus.on('number', () => {}, { name: 'collect', debounceMs: HOUR, key: ({ data }) => data });
    await first.bus.start();
    await scene.publish(scene.member(), 5000);
    await scene.until('all are held', () => first.transport.stats().held === 5000);
    faultsOf(first.transport).crash();
    const second = await scene.collect();
    await scene.until('the next process has all', () => unique(dataOf(second.events)).length === 5000);
  },
};
