import { NEVER, switchMap } from 'rxjs';
import { expect, it } from 'vitest';
import { rig, settle } from '../../../test/support/core.js';
import { collectGarbage } from '../../../test/support/garbage.js';

it('lets go of what its operators last had, when a flow has ended and its counts are kept', async () => {
  const { bus, advance } = rig();
  bus
    .from('a')
    .pipe(switchMap(() => NEVER))
    .listen(() => {});
  const payload = new WeakRef({});
  await bus.publish('a', payload.deref());
  const closed = bus.shutdown({ timeoutMs: 1 });
  await advance(1);
  await closed;
  await settle();
  collectGarbage();
  expect([payload.deref(), bus.stats().listeners.length]).toEqual([undefined, 1]);
});
