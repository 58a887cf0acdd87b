import { faultsOf } from '../../broker/faults.js';
import type { TransportOptions } from '../../broker/index.js';
import type { BusEvent } from '../../bus/index.js';
import { nextTurn } from '../../support/next-turn.js';
import {
  fail,
  HOUR,
  latch,
  needing,
  range,
  same,
  sorted,
  type Cases,
  type Member,
  type Scene,
} from './scene.js';

type Handler = (n: number, member: Member) => unknown;

/** A started member whose listener `ledger` takes each key's events in order. */
async function ledger(scene: Scene, handler: Handler, options?: TransportOptions): Promise<Member> {
  const member = scene.member(options);
  const key = (event: BusEvent): unknown => event.key;
  member.bus.on('number', ({ data }) => handler(data as number, member), {
    name: 'ledger',
    mode: 'queued',
    key,
  });
  await member.bus.start();
  return member;
}

const keyAmong = (keys: number) => (n: number) => `key-${n % keys}`;

/** Each key's events must come in order. With `mayRepeat`, a run may go back, and must then go on in order from there. */
function checkOrder(runs: number[], count: number, keys: number, mayRepeat = false): void {
  for (const key of range(keys)) {
    const line = runs.filter((n) => n % keys === key);
    const expected = range(count).filter((n) => n % keys === key);
    if (!mayRepeat) same(`the order of key ${key}`, line, expected);
    const gaps = line.filter((n, at) => n > (line[at - 1] ?? key - keys) + keys);
    same(
      `the events of key ${key} that came too soon, and its last`,
      [gaps, line.at(-1)],
      [[], expected.at(-1)],
    );
  }
}

const acrossProcesses = needing('lanes', {
  async "three workers keep each key's order, one event at a time"(scene) {
    const runs: number[] = [];
    const [running, overlaps] = [new Set<number>(), [] as number[]];
    async function apply(n: number): Promise<void> {
      if (running.has(n % 5)) overlaps.push(n);
      running.add(n % 5);
      for (let turn = 0; turn <= n % 3; turn++) await nextTurn();
      running.delete(n % 5);
      runs.push(n);
    }
    const workers = await Promise.all(range(3).map(() => ledger(scene, apply, { prefetch: 3 })));
    for (const n of range(100)) await workers[0]!.bus.publish('number', n, { key: keyAmong(5)(n) });
    await scene.until('all have run', () => new Set(runs).size === 100);
    same('the events that overlapped another of their key', overlaps, []);
    checkOrder(runs, 100, 5);
  },

  async "a key's order holds through failures, a shutdown and a kill, beside a slow listener"(scene) {
    const runs: number[] = [];
    const failed = new Set<number>();
    const ends = new Set<Member>();
    const stops: Promise<unknown>[] = [];
    async function apply(n: number, member: Member): Promise<void> {
      if (ends.has(member)) return;
      if (n % 17 === 3 && !failed.has(n)) fail(failed.add(n));
      runs.push(n);
      if (runs.length === 40) stops.push(member.bus.shutdown());
      if (runs.length === 120) {
        ends.add(member);
        faultsOf(member.transport).crash();
      }
      await nextTurn();
    }
    await Promise.all(
      range(3).map(async () => {
        const member = scene.member({ prefetch: 4, maxHeld: 8 });
        member.bus.on('number', ({ data }) => apply(data as number, member), {
          name: 'ledger',
          mode: 'queued',
          key: ({ key }) => key,
        });
        member.bus.on('number', () => {}, { name: 'slow', debounceMs: 30, key: ({ id }) => id });
        await member.bus.start();
      }),
    );
    await scene.publish(scene.member(), 300, keyAmong(6));
    await scene.until('every key is at its end', () =>
      range(6).every((key) => runs.findLast((n) => n % 6 === key) === 294 + key),
    );
    await Promise.all(stops);
    checkOrder(runs, 300, 6, true);
  },

  async 'an outage of the database is outlasted, and each key is then applied in order'(scene) {
    const runs: number[] = [];
    let failures = 0;
    // With the default pauses, eight failures in a row take over a minute.
    const apply = (n: number): unknown => (failures < 8 ? fail(n === 0 && failures++) : runs.push(n));
    const member = await ledger(scene, apply, { redeliveryDelayMs: 2 });
    await scene.publish(member, 200, keyAmong(10));
    await scene.until('all are applied', () => runs.length >= 200);
    checkOrder(runs, 200, 10);
    same('the count of dead letters', member.transport.stats().deadLettered, 0);
  },

  async 'a blocked line is shown, and a command retries its head or gives it up'(scene) {
    const runs: number[] = [];
    const member = await ledger(scene, (n) => runs.push(n) && n === 0 && fail(), { redeliveryDelayMs: HOUR });
    const { transport } = scene.member();
    await scene.publish(member, 3, () => 'A');
    await scene.until(
      'the line is shown',
      async () => (await transport.depth()).listeners?.[0]?.blocked.length,
    );
    const [{ key, error, failures }] = (await transport.depth()).listeners![0]!.blocked as [never];
    same('the blocked line', [key, error, failures], ['A', 'declined', 1]);
    same(
      'the lines that a retry concerns',
      await transport.unblock('ledger', { action: 'retry', key: 'A' }),
      1,
    );
    await scene.until('it has failed again', () => runs.length === 2);
    await transport.unblock('ledger', { action: 'dead-letter' });
    await scene.until('the line has gone on', () => runs.length === 4);
    same(
      'the runs, and the count of dead letters',
      [runs, member.transport.stats().deadLettered],
      [[0, 0, 1, 2], 1],
    );
  },

  async 'a key that keeps failing, with 600 events behind it, holds up no other key'(scene) {
    const runs: number[] = [];
    let isBroken = true;
    const member = await ledger(scene, (n) => (n < 601 && isBroken ? fail() : runs.push(n)), {
      maxDeliveries: 1000,
      maxRedeliveryDelayMs: 100,
    });
    await scene.publish(member, 601, () => 'broken');
    await member.bus.publish('number', 601, { key: 'healthy' });
    await scene.until('the healthy key has gone on', () => runs.length === 1);
    isBroken = false;
    await scene.until('the other has too', () => runs.length >= 602);
    same('the order', runs, [601, ...range(601)]);
  },
});

const pastMaxHeld = needing('skipsBlockedKeys', {
  async 'a key that waits with more than maxHeld behind it holds up no other key'(scene) {
    const runs: number[] = [];
    const { opened, open } = latch();
    const member = await ledger(scene, (n) => runs.push(n) && n === 0 && opened, {
      prefetch: 5,
      maxHeld: 20,
    });
    await scene.publish(member, 300, () => 'slow');
    await member.bus.publish('number', 300, { key: 'quick' });
    await scene.until('the quick key has gone on', () => runs.length === 2);
    same('whether the process holds no more than its limits', member.bus.stats().backlog <= 25, true);
    open();
    await scene.until('the slow key has too', () => runs.length >= 301);
    same('the order', runs, [0, 300, ...range(300).slice(1)]);
  },
});

/** A `queued` listener gets each key's events in order. */
export const orderCases: Cases = {
  async 'an event that fails keeps its place in its line'(scene) {
    const runs: number[] = [];
    const member = await ledger(scene, (n) => runs.push(n) === 2 && fail());
    await scene.publish(member, 12, () => 'key');
    await scene.until('all have run', () => runs.length >= 13);
    same('the runs', runs, sorted([1, ...range(12)]));
  },
  ...acrossProcesses,
  ...pastMaxHeld,
};
