// An order pipeline. Run it with: npx tsx examples/pipeline/main.ts
import { createBus, type BusOptions } from 'headgate';
import { addPipeline, type OrderEvents } from './pipeline.js';

// In process. For a broker, put one of the lines below in place of this one.
const transport: BusOptions['transport'] = undefined;
// const transport = (await import('headgate/redis')).redisTransport({ url: 'redis://localhost:6379', group: 'orders' });
// const transport = (await import('headgate/rabbitmq')).rabbitmqTransport({ url: 'amqp://localhost:5672', group: 'orders' });
// const transport = (await import('headgate/kafka')).kafkaTransport({ brokers: ['localhost:9092'], group: 'orders' });

const bus = createBus<OrderEvents>({ transport });
addPipeline(bus);

const batch = Date.now().toString(36);
const orders = Array.from({ length: 20 }, (_, n) => ({ id: `${batch}-${n + 1}`, cents: 3000 * (n + 1) }));
const open = new Set(orders.map(({ id }) => id));
const totals = { 'order.shipped': 0, 'order.declined': 0 };

const finished = new Promise<void>((resolve) => {
  bus.on('order.*', ({ topic, data: order }) => {
    if (topic !== 'order.shipped' && topic !== 'order.declined') return;
    // A broker may deliver an event twice, so an order is counted only while it is open.
    if (!open.delete(order.id)) return;
    totals[topic]++;
    console.log(`${topic} ${order.id}`);
    if (open.size === 0) resolve();
  });
});

await bus.start();
for (const order of orders) await bus.publish('order.placed', order, { background: true, key: order.id });
await finished;
await bus.shutdown();
console.log(`${totals['order.shipped']} shipped, ${totals['order.declined']} declined`);
