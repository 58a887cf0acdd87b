import type { Bus } from 'headgate';

export interface Order {
  id: string;
  cents: number;
}

export interface OrderEvents {
  'order.placed': Order;
  'order.paid': Order;
  'order.declined': Order;
  'order.shipped': Order;
}

const CARD_LIMIT_CENTS = 50_000;

/** Charges each order, then ships it. Nothing here knows whether there is a broker. */
export function addPipeline(bus: Bus<OrderEvents>): void {
  const calledBefore = new Set<string>();

  bus.on(
    'order.placed',
    async ({ data: order }, ctx) => {
      await ctx.sleep(20);
      // This payment service drops the first call for some orders, which `retry` covers.
      if (order.cents % 7 === 0 && !calledBefore.has(order.id)) {
        calledBefore.add(order.id);
        throw new Error('The payment service is busy');
      }
      const topic = order.cents > CARD_LIMIT_CENTS ? 'order.declined' : 'order.paid';
      await ctx.publish(topic, order, { key: order.id });
    },
    { name: 'charge', retry: { attempts: 3, delayMs: 50 } },
  );

  // The warehouse has one label printer, so orders take turns.
  bus.on(
    'order.paid',
    async ({ data: order }, ctx) => {
      await ctx.sleep(5);
      await ctx.publish('order.shipped', order, { key: order.id });
    },
    { name: 'ship', mode: 'queued' },
  );
}
