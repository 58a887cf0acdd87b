import fc from 'fast-check';
import type { Bus } from 'headgate';
import { checkDelivery, createTestBus } from 'headgate/testing';
import { expectTypeOf } from 'vitest';

interface Events {
  deposit: number;
  audit: string;
}

const events = fc.array(fc.record({ topic: fc.constant('deposit'), data: fc.nat() }));

void checkDelivery({
  events,
  setup(bus) {
    bus.on('deposit', ({ data }) => expectTypeOf(data).toEqualTypeOf<number>());
    return (all) => expectTypeOf(all[0]!.data).toEqualTypeOf<number>();
  },
});

void checkDelivery<Events>({
  events,
  setup(bus) {
    bus.on('audit', ({ data }) => expectTypeOf(data).toEqualTypeOf<string>());
  },
});

declare function install(bus: Bus<Events>): void;
void checkDelivery({ events, setup: install });

expectTypeOf(createTestBus<Events>().deliveries[0]!.data).toEqualTypeOf<number | string>();
install(createTestBus<Events>());

void checkDelivery<Events>({
  events: fc.array(fc.record({ topic: fc.constant('deposit'), data: fc.nat(), key: fc.string() })),
  workers: 2,
  faults: { restarts: true },
  nextSetup: install,
  setup(_bus, { shared, step, invariant }) {
    const database = shared('database', () => ({ balance: 0 }));
    expectTypeOf(step('read', () => database.balance)).toEqualTypeOf<Promise<number>>();
    invariant('solvent', () => database.balance >= 0);
    return (_, { deliveries }) => expectTypeOf(deliveries[0]!.worker).toEqualTypeOf<number>();
  },
});
