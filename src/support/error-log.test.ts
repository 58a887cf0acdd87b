import { afterEach, expect, it, vi } from 'vitest';
import { range, rig } from '../../test/support/core.js';

afterEach(() => vi.restoreAllMocks());

function failingBus() {
  const printed = vi.spyOn(console, 'error').mockImplementation(() => {});
  const made = rig({ onError: undefined });
  made.bus.on('a', ({ data }) => Promise.reject(new Error(data)), { name: 'save' });
  return { ...made, lines: () => printed.mock.calls.map((call) => String(call.at(-1))) };
}

it('prints a repeated error once, and then its count', async () => {
  const { bus, lines } = failingBus();
  for (const n of range(250)) await bus.publish('a', n === 50 ? 'Disk full' : 'No connection');
  await bus.shutdown();
  expect(lines()).toEqual([
    'Error: No connection',
    'No connection (10 times)',
    'Error: Disk full',
    'No connection (100 times)',
    'No connection (249 times)',
  ]);
});

it('prints an error in full again after a quiet minute', async () => {
  const { bus, lines, advance } = failingBus();
  for (const _ of range(2)) await bus.publish('a', 'No connection');
  await advance(60_000);
  await bus.publish('a', 'No connection');
  expect(lines()).toEqual(['Error: No connection', 'No connection (2 times)', 'Error: No connection']);
});
