import { NodeTracerProvider } from '@opentelemetry/sdk-trace-node';
import { expect, test } from 'vitest';
import { rig } from '../../../test/support/core.js';
import { tracing } from './index.js';

new NodeTracerProvider().register();

test("a span's wait for a publish does not count as its handler's, so lending stays bounded", async () => {
  const { bus, advance } = rig({ maxConcurrentDispatches: 2, interceptor: tracing() });
  let peak = 0;
  bus.on('page', async ({ data }, ctx) => {
    peak = Math.max(peak, bus.stats().inFlight);
    if (data < 300) void bus.publish('page', data + 1);
    await ctx.sleep(10);
  });
  void bus.publish('page', 0);
  await advance(10_000);
  expect(bus.stats().outcomes).toEqual({ handled: 301 });
  expect(peak).toBeLessThanOrEqual(4);
});
