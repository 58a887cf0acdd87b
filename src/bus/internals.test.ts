import { expect, it } from 'vitest';
import { never, rig } from '../../test/support/core.js';
import { BacklogFullError } from './index.js';
import { internalsOf } from './internals.js';

it('delivers to one listener alone, and not once it has ended', () => {
  const { bus, log } = rig();
  const first = bus.on('a', ({ data }) => log.push(data));
  bus.on('*', () => log.push('other'));
  internalsOf(bus).deliverTo(first, 'a', 1);
  first.unsubscribe();
  internalsOf(bus).deliverTo(first, 'a', 2);
  expect(log).toEqual([1]);
  expect(bus.stats()).toMatchObject({ backlog: 0, outcomes: { handled: 1 } });
});

it('throws a refusal at once', () => {
  const { bus } = rig({ maxBacklog: 1 });
  bus.on('a', never);
  void internalsOf(bus).offer('a', 1);
  expect(() => internalsOf(bus).offer('a', 2)).toThrow(BacklogFullError);
});

it('works on a bus that has been wrapped', () => {
  const { bus } = rig();
  expect(internalsOf({ ...bus }).publisher).toBe(internalsOf(bus).publisher);
  expect(internalsOf(new Proxy(bus, {})).publisher).toBe(internalsOf(bus).publisher);
  expect(() => internalsOf({ publish: bus.publish })).toThrow('bus must be made by createBus');
});
