import fc from 'fast-check';
import { expect, it } from 'vitest';
import { VirtualClock } from './virtual-clock.js';

it('fires the timers that were not cancelled by time, and then in the order in which they were set', () => {
  const timer = fc.record({ delay: fc.nat(8), cancelled: fc.boolean() });
  fc.assert(
    fc.property(fc.array(timer, { size: 'medium' }), (timers) => {
      const clock = new VirtualClock();
      const fired: unknown[] = [];
      const set = timers.map((one) => clock.schedule(() => fired.push(one), one.delay));
      set.forEach((subscription, index) => timers[index]!.cancelled && subscription.unsubscribe());
      while (clock.fireNext());
      const expected = timers.filter(({ cancelled }) => !cancelled).sort((a, b) => a.delay - b.delay);
      expect(fired.map((one) => timers.indexOf(one as never))).toEqual(
        expected.map((one) => timers.indexOf(one)),
      );
    }),
    { seed: 1, numRuns: 300 },
  );
});
