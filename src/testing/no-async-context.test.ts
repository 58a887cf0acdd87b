// The kit as it runs in a browser.
import fc from 'fast-check';
import { asyncScheduler, debounceTime, mergeMap } from 'rxjs';
import { expect, it, vi } from 'vitest';
import { checkDelivery } from './delivery/index.js';
import { createTestBus } from './test-bus.js';

vi.mock('../support/builtin.js', () => ({ builtin: () => undefined }));

const events = fc.constant([1, 2].map((data) => ({ topic: 'n', data })));

it("has RxJS's timers follow a test bus, and gives them back", async () => {
  const bus = createTestBus();
  bus
    .from('n')
    .pipe(debounceTime(5000))
    .listen(() => {});
  await bus.publish('n', 1);
  await bus.advance(5000);
  expect(bus.deliveries).toMatchObject([{ outcome: 'handled', time: 5000 }]);
  expect(asyncScheduler.now()).toBeGreaterThan(Date.UTC(2025));
});

it('has them follow a check', async () => {
  await checkDelivery({
    events,
    seed: 1,
    runs: 10,
    faults: { crashes: true },
    setup(bus, { step, invariant }) {
      const seen = [];
      bus
        .from('n')
        .pipe(
          mergeMap(async ({ data }) => data),
          debounceTime(3_600_000),
        )
        .listen((data) => step(() => seen.push(data)));
      invariant(() => step(() => !seen.includes(0)));
      return () => seen.includes(2);
    },
  });
  expect(asyncScheduler.now()).toBeGreaterThan(Date.UTC(2025));
});

it('refuses workers, whose crashes could not stop their code', () =>
  expect(checkDelivery({ events, workers: 2, setup() {} })).rejects.toThrow(
    'workers needs AsyncLocalStorage',
  ));
