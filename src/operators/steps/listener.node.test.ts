// A listener and the public operators are one code, so a fault in a step shows in both.
import { debounce } from 'headgate/operators';
import { of } from 'rxjs';
import { expect, it, vi } from 'vitest';
import { rig } from '../../../test/support/core.js';

vi.mock('./debounce.js', async () => {
  const { step } = await import('./step.js');
  const dropsAll = step<unknown>(undefined, () => (job) => job.settle('debounced'));
  return { debounce: () => dropsAll };
});

it('shows a faulty debounce in the operator', () => {
  const [values, dropped]: number[][] = [[], []];
  of(1)
    .pipe(debounce(10, { onDrop: (value) => dropped!.push(value) }))
    .subscribe((value) => values!.push(value));
  expect([values, dropped]).toEqual([[], [1]]);
});

it('shows the same fault in bus.on', async () => {
  const { bus } = rig();
  bus.on('a', () => {}, { debounceMs: 10 });
  expect((await bus.publish('a', 1)).outcomes).toEqual({ debounced: 1 });
});
