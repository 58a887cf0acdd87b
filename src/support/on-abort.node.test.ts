import { expect, it } from 'vitest';
import { settle } from '../../test/support/core.js';
import { collectGarbage } from '../../test/support/garbage.js';
import { onAbort } from './on-abort.js';

it('leaves a signal that lives on with no hold on a callback that was withdrawn', async () => {
  const { signal } = new AbortController();
  const callback = new WeakRef(() => {});
  onAbort(signal, callback.deref()!)();
  await settle();
  collectGarbage();
  expect([callback.deref(), signal.aborted]).toEqual([undefined, false]);
});
