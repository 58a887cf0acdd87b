import { expect, it } from 'vitest';
import { rig } from '../../../test/support/core.js';

it.each([
  ['*', 'a.b.c', true],
  ['a.*', 'a.b.c', true],
  ['a.*', 'a.', true],
  ['a.*', 'a', false],
  ['*.c', 'a.b.c', true],
  ['a*b*c', 'abbbcbc', true],
  ['a**c', 'ac', true],
  ['a*b', 'abc', false],
  ['a.b', 'axb', false],
  ['(a|b)+?*', '(a|b)+?!', true],
  ['a.b', 'a.*', false],
  ['a.*', 'a.*', true],
  ['__proto__', '__proto__', true],
  [`${'a*'.repeat(30)}b`, 'a'.repeat(5000), false],
])('pattern %s, case %#', async (pattern, topic, matches) => {
  const { bus } = rig();
  bus.on(pattern, () => {});
  expect((await bus.publish(topic, 1)).outcomes).toEqual(matches ? { handled: 1 } : {});
});

it('reaches listeners by priority, then by registration, across exact and wildcard patterns', async () => {
  const { bus, log } = rig();
  bus.on('a.*', () => log.push(2));
  bus.on('a.b', () => log.push(3));
  bus.on('a.b', () => log.push(5), { priority: -1 });
  bus.on('*', () => log.push(4));
  bus.on('*.b', () => log.push(1), { priority: 9 });
  await bus.publish('a.b', 0);
  expect(log).toEqual([1, 2, 3, 4, 5]);
});

it.each(['a.b', 'a.*'])('follows %s as it comes and goes, however many topics pass', async (pattern) => {
  const { bus } = rig();
  const reached = async () => (await bus.publish('a.b', 0)).outcomes.handled ?? 0;
  expect(await reached()).toBe(0);
  const [first, second] = [bus.on(pattern, () => {}), bus.on('a*', () => {})];
  for (let topic = 0; topic < 3000; topic++) await bus.publish(`other.${topic}`, 0);
  expect(await reached()).toBe(2);
  first.unsubscribe();
  expect(await reached()).toBe(1);
  second.unsubscribe();
  expect(await reached()).toBe(0);
});

it('fans out a publish made during a fan-out after it', async () => {
  const { bus, log } = rig();
  bus.on('n', ({ data }) => data === 1 && bus.publish('n', 2));
  bus.on('n', ({ data }) => log.push(data));
  await bus.publish('n', 1);
  expect(log).toEqual([1, 2]);
});

it('gives each event a topic, data, an id of its own and the time', async () => {
  const { bus, log, advance } = rig();
  bus.observe('*').subscribe({ next: (event) => log.push(event), complete: () => log.push('end') });
  await advance(7);
  await bus.publish('a', 1);
  await bus.publish('a', 2);
  await bus.shutdown();
  const event = (data: number) => ({ topic: 'a', data, id: expect.any(String), time: 7 });
  expect(log).toEqual([event(1), event(2), 'end']);
  expect(new Set(log.map((each: any) => each.id)).size).toBe(3);
  expect(bus.stats()).toMatchObject({ outcomes: {}, listeners: [] });
});
