import { MemoryBroker, memoryTransport } from 'headgate/memory';
import { transportConformance } from 'headgate/testing';
import { describe, expect, it } from 'vitest';
import { capabilities } from './capabilities.js';
import { runOrders } from './example.js';

function suite(flags = capabilities.memory, overrides = {}, timeoutMs = 30_000) {
  const brokers: Record<string, MemoryBroker> = {};
  return transportConformance({
    createTransport: (options, namespace) =>
      memoryTransport({ ...options, ...overrides, broker: (brokers[namespace] ??= new MemoryBroker()) }),
    capabilities: flags,
    timeoutMs,
  });
}

describe.concurrent('memory: conformance', () => {
  for (const { name, run } of suite()) it(name, run, 120_000);
});

it('the order example runs in process', async () => {
  expect(await runOrders()).toBe('16 shipped, 4 declined');
});

describe('the conformance suite', () => {
  const run = (cases: ReturnType<typeof suite>, part: string) =>
    cases.find(({ name }) => name.includes(part))!.run();

  it.each([
    ['keepsEventsWithoutGroup', false, 'precedes every group', /the publish: expected "rejected"/],
    ['lanes', false, 'outlasts a shutdown', /the runs in the second process/],
    ['individualAcks', false, 'cuts short', /the events: expected \[1,2,3\]/],
  ])('fails a transport whose %s is wrong', async (flag, value, part, message) => {
    await expect(run(suite({ ...capabilities.memory, [flag]: value }), part)).rejects.toThrow(message);
  });

  it('fails a transport that ignores prefetch', async () => {
    await expect(run(suite(undefined, { prefetch: 50 }), 'no more than prefetch')).rejects.toThrow(
      /count received/,
    );
  });

  it('fails a transport whose groups are one', async () => {
    await expect(run(suite(undefined, { group: 'same' }, 200), 'every group gets')).rejects.toThrow(
      /Timed out/,
    );
  });

  it('names a missing flag', () => {
    expect(() => suite({ totalOrder: true } as never)).toThrow(
      /capabilities.keepsEventsWithoutGroup must be true/,
    );
  });
});
