import fc from 'fast-check';
import { expect, it } from 'vitest';
import { Ledger } from './ledger.js';

it('offers the offset after the finished prefix, in any order of finishing', () => {
  const offsets = [3, 4, 7, 8, 9, 20];
  const step = fc.constantFrom('ask', 'confirm');
  const orders = fc.shuffledSubarray(offsets, { minLength: offsets.length });
  fc.assert(
    fc.property(orders, fc.infiniteStream(step), (order, steps) => {
      const ledger = new Ledger();
      const finish = new Map(offsets.map((offset) => [offset, ledger.add(offset)]));
      let committed = 0;
      for (const offset of order) {
        finish.get(offset)!();
        finish.delete(offset);
        const prefix = offsets.filter((other) => other < Math.min(...finish.keys()));
        const due = ledger.due();
        expect(due?.offset).toBe(prefix.length > committed ? prefix.at(-1)! + 1 : undefined);
        if (due && steps.next().value === 'confirm') {
          due.confirm();
          committed = prefix.length;
        }
        expect([ledger.finished, ledger.uncommitted]).toEqual([
          prefix.length - committed,
          offsets.length - committed,
        ]);
      }
    }),
    { seed: 1 },
  );
});
