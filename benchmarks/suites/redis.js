import { Queue, Worker } from 'bullmq';
import { redisTransport } from 'headgate/redis';
import { Redis } from 'ioredis';
import { importServer, overBus, PREFETCH, SLOTS, timeRoundTrips, windowsOf } from '../broker-run.js';

export const rounds = 5;

export async function start() {
  const { redisIsInstalled, startRedis } = await importServer('redis');
  return redisIsInstalled() && startRedis();
}

const contenders = {
  Headgate: (url, stream, handler) => overBus(redisTransport({ url, stream, group: 'bench' }), handler),

  'Headgate, queued': (url, stream, handler) =>
    overBus(redisTransport({ url, stream, group: 'bench' }), handler, { keys: 1000 }),

  async BullMQ(url, name, handler) {
    const connection = { url };
    const queue = new Queue(name, { connection, defaultJobOptions: { removeOnComplete: true } });
    const worker = new Worker(name, handler, { connection, concurrency: SLOTS });
    await worker.waitUntilReady();
    return {
      async publish(count) {
        for (const events of windowsOf(count)) {
          await queue.addBulk(events.map(({ topic, data }) => ({ name: topic, data })));
        }
      },
      finish: () => worker.close(),
    };
  },

  async 'a bare loop'(url, stream, handler) {
    const [writer, reader] = [new Redis(url, { protocol: 2 }), new Redis(url, { protocol: 2 })];
    await writer.xgroup('CREATE', stream, 'bench', '0', 'MKSTREAM');
    let acknowledged;
    void (async () => {
      for (;;) {
        const query = ['GROUP', 'bench', 'one', 'COUNT', PREFETCH, 'BLOCK', 0, 'STREAMS', stream, '>'];
        const [[, entries]] = await reader.xreadgroup(...query);
        const handled = Promise.all(entries.map(([, [, json]]) => handler(JSON.parse(json))));
        acknowledged = handled.then(() => writer.xack(stream, 'bench', ...entries.map(([id]) => id)));
        await handled;
      }
    })();
    return {
      async publish(count) {
        for (const events of windowsOf(count)) {
          await writer
            .pipeline(events.map((event) => ['xadd', stream, '*', 'e', JSON.stringify(event)]))
            .exec();
        }
      },
      finish: () => acknowledged,
    };
  },
};

export function measure({ contender }, scale, url) {
  const count = Math.ceil((contender === 'BullMQ' ? 20_000 : 60_000) * scale);
  return timeRoundTrips((name, handler) => contenders[contender](url, name, handler), count);
}

const row = (work, ours, peer) => ({
  work,
  ours: { contender: ours },
  peer: { contender: peer },
  figure: 'rate',
});

export const rows = [
  row('Redis, rate from publish to acknowledged', 'Headgate', 'BullMQ'),
  row('Redis, rate from publish to acknowledged', 'Headgate', 'a bare loop'),
  row('Redis, the same with 1,000 keys kept in order', 'Headgate, queued', 'BullMQ'),
];
