import { describe, expect, it } from 'vitest';
import { group, MINUTE } from '../../../test/transports/group.js';
import { exchangeOf } from '../../adapters/memory/broker.js';

describe('an absent listener', () => {
  it('is reported within a minute, and ends when the group has run for ten, through restarts', async () => {
    const { start, advance, lanes, clock } = group();
    await (await start({ audit: 'a', mail: 'a' })).bus.shutdown();
    await advance(60 * MINUTE);
    const first = await start({ audit: 'a' });
    await advance(MINUTE);
    expect(first.warnings).toEqual(['listener-absent']);
    await advance(5 * MINUTE);
    await first.bus.shutdown();

    const second = await start({ audit: 'a' });
    await advance(3 * MINUTE);
    await second.publish('a', 1);
    expect(await lanes()).toEqual({ audit: 'active 0', mail: 'absent 1' });
    await advance(MINUTE);
    await second.publish('a', 2);
    expect(await lanes()).toEqual({ audit: 'active 0', mail: 'ended 1' });
    expect([second.warnings, clock.timerCount]).toEqual([['listener-absent', 'listener-ended'], 0]);
  });

  it('begins its ten minutes anew after it has been back', async () => {
    const { start, advance, lanes } = group();
    await start({ audit: 'a' });
    for (let round = 0; round < 2; round++) {
      await (await start({ audit: 'a', mail: 'a' })).bus.shutdown();
      await advance(9 * MINUTE);
    }
    expect(await lanes()).toMatchObject({ mail: 'absent 0' });
  });
});

it('a short-lived listener costs the broker nothing, even with an event', async () => {
  const { start, advance, broker } = group();
  const { bus, publish } = await start({ audit: 'a' });
  const stored = exchangeOf(broker).get('default');
  const before = JSON.stringify(stored.state);
  let replies = 0;
  for (let n = 0; n < 20; n++) {
    bus.on(`reply.${n}`, () => replies++, { once: true });
    await advance(100);
    await publish(`reply.${n}`, n);
  }
  await advance(MINUTE);
  expect([replies, JSON.stringify(stored.state), stored.lanes.size]).toEqual([20, before, 0]);
});

it('a listener that one of two processes unsubscribes goes on in the other', async () => {
  const { start } = group();
  const [first, second] = [await start({ audit: 'a', mail: 'a' }), await start({ audit: 'a', mail: 'a' })];
  first.subscriptions.mail.unsubscribe();
  for (let n = 0; n < 6; n++) await first.publish('a', n);
  expect(second.handled.mail).toEqual([0, 1, 2, 3, 4, 5]);
});

it('a pattern that a deploy removes is absent, and holds up none of the rest', async () => {
  const { start, advance } = group();
  await (await start({ mail: ['a', 'b'] })).bus.shutdown();
  const narrow = await start({ mail: 'a' });
  await narrow.publish('b', 1);
  await narrow.publish('a', 2);
  expect(narrow.handled.mail).toEqual([2]);
  expect((await narrow.transport.depth()).listeners).toMatchObject([
    { patterns: ['a'], state: 'active' },
    { patterns: ['b'], state: 'absent', waiting: 1 },
  ]);
  const rolledBack = await start({ mail: ['a', 'b'] });
  await advance(1);
  expect(rolledBack.handled.mail).toEqual([1]);
  expect((await narrow.transport.depth()).listeners).toMatchObject([{ patterns: ['a', 'b'] }]);
});

it('a deploy that replaces a pattern serves both while old and new run', async () => {
  const { start } = group();
  const [old, latest] = [await start({ mail: 'a' }), await start({ mail: 'b' })];
  for (let n = 0; n < 8; n++) await old.publish(n < 4 ? 'a' : 'b', n);
  expect([old.handled.mail, latest.handled.mail]).toEqual([
    [0, 1, 2, 3],
    [4, 5, 6, 7],
  ]);
});

it('namesakes that get names take over their lanes in order', async () => {
  const { start, member, advance } = group();
  const old = member();
  for (const topic of ['a', 'b']) old.bus.on(topic, () => {}, { name: 'job' });
  await old.bus.start();
  await old.bus.shutdown();
  const other = await start({ audit: '*' });
  await other.publish('a', 1);
  await other.publish('b', 2);
  const { bus } = member();
  const got: unknown[] = [];
  for (const name of ['a', 'b'])
    bus.on(name, ({ data }) => got.push([name, data]), { name, formerly: 'job' });
  await bus.start();
  await advance(1);
  expect(got).toEqual([
    ['a', 1],
    ['b', 2],
  ]);
});

it('an ended listener leaves the record once its lane has long been empty', async () => {
  const { start, advance, broker } = group();
  const { bus } = await start({ audit: 'a' });
  const job = bus.on('a', () => {}, { name: 'job', mode: 'queued' });
  await advance(1000);
  job.unsubscribe();
  await advance(11 * MINUTE);
  await start({ audit: 'a' });
  expect(exchangeOf(broker).get('default').record!.text).not.toContain('job');
});

it('a record of a later version refuses the start, and nothing is taken', async () => {
  const { member, broker } = group();
  exchangeOf(broker).join('default').save({ revision: 1, text: '{"version":2,"listeners":[]}', ordered: [] });
  const { bus, transport } = member();
  bus.on('a', () => {});
  await expect(bus.start()).rejects.toThrow('written by a later version');
  expect(transport.stats().received).toBe(0);
});

it('a command asks for the app only where the name is not enough', async () => {
  const { member } = group();
  const { bus, transport } = member();
  for (const app of ['one', 'two']) bus.on('a', () => {}, { app, name: 'job' });
  await bus.start();
  await bus.shutdown();
  await expect(transport.forgetListener('job')).rejects.toThrow('Give the app too');
  await expect(transport.forgetListener('jbo')).rejects.toThrow('knows no listener called "jbo"');
  await expect(transport.unblock('job', {} as never)).rejects.toThrow("action must be 'retry' or");
  await transport.forgetListener('job', { app: 'one' });
  await transport.forgetListener('job');
  expect((await transport.depth()).listeners).toEqual([]);
});
