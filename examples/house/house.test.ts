import { VirtualClock } from 'headgate/testing';
import { expect, it } from 'vitest';
import { startHouse } from './house.js';

it('misses no alarm in a burst, while the power meter sheds load', async () => {
  const clock = new VirtualClock();
  const { bus, reload, stop } = await startHouse({ scheduler: clock });
  while (clock.fireNext(10_000)) await new Promise(setImmediate);

  const outcomes = () => Object.fromEntries(bus.stats().listeners.map((each) => [each.name, each.outcomes]));
  expect(outcomes()).toMatchObject({ 'smoke alarm': { handled: 2 }, 'call the phone': { handled: 2 } });
  expect(outcomes()['power meter']?.backpressureDropped).toBeGreaterThan(390);

  const stopped = reload('lights').then(stop);
  await new Promise(setImmediate);
  while (clock.fireNext(20_000)) await new Promise(setImmediate);
  await stopped;
  expect(outcomes()).toMatchObject({ archive: { handled: 440 } });
  expect(outcomes()['hall on']).toEqual({});
});

it.each([
  [undefined, 1300],
  [1, 0],
])('with reservedSlots %s, the phone is called %i ms after the smoke', async (reservedSlots, delayMs) => {
  const clock = new VirtualClock();
  const { alarmDelays } = await startHouse({ scheduler: clock, reservedSlots });
  while (clock.fireNext(10_000)) await new Promise(setImmediate);
  expect(alarmDelays).toEqual([delayMs, delayMs]);
});
