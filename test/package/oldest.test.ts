// A project that already has the oldest version of each peer. test/transports runs the brokers' drivers in full.
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { manifest } from '../../scripts/entry-points.js';
import { postgresIsInstalled, startPostgres } from '../postgres/server.js';
import { projectWith } from './project.js';
import { root, tarball } from './setup.js';

/** Kafka's client is a native addon, and the one that the transport's tests build is its oldest. */
const oldest = Object.entries<string>(manifest.peerDependencies)
  .filter(([name]) => name !== '@confluentinc/kafka-javascript')
  .map(([name, range]) => `${name}@${/\d+\.\d+\.\d+/.exec(range)![0]}`);

const { write, run } = projectWith(
  '--save-exact',
  '--omit=optional',
  tarball,
  ...oldest,
  'react-test-renderer@18.0.0',
  '@types/amqplib@0.10',
  '@types/node@20',
);

async function printedBy(program: string) {
  write({ 'main.mjs': `import { createBus } from 'headgate'; ${program}` });
  return (await run(process.execPath, 'main.mjs')).trim();
}

it("type-checks the drivers' options", async () => {
  write({
    'drivers.mts': `import { rabbitmqTransport } from 'headgate/rabbitmq';
      import { redisTransport } from 'headgate/redis';
      rabbitmqTransport({ url: 'amqp://127.0.0.1', driver: { timeout: 1000 } });
      redisTransport({ url: 'redis://127.0.0.1', driver: { db: 1 } });
      // @ts-expect-error
      redisTransport({ url: 'redis://127.0.0.1', driver: { db: 'one' } });`,
  });
  const flags = '--ignoreConfig --noEmit --strict --module nodenext --types node'.split(' ');
  expect(await run(join(root, 'node_modules/.bin/tsc'), ...flags, 'drivers.mts')).toBe('');
});

it('runs a traced flow', async () => {
  const program = `import { tracing } from 'headgate/opentelemetry';
    import { batch } from 'headgate/operators';
    import { map } from 'rxjs';
    const bus = createBus({ interceptor: tracing() });
    bus.from('a').pipe(map(({ data }) => data), batch({ size: 2, maxWaitMs: 1000 })).listen((all) => console.log(all));
    await Promise.all([bus.publish('a', 1), bus.publish('a', 2)]);
    await bus.shutdown();`;
  expect(await printedBy(program)).toBe('[ 1, 2 ]');
});

it("runs React's hooks", async () => {
  const program = `import { useBusStats, useLatest, useListener } from 'headgate/react';
    import { createElement } from 'react';
    import renderer from 'react-test-renderer';
    const bus = createBus();
    function View() {
      useListener(bus, 'a', ({ data }) => console.log('heard', data));
      return useLatest(bus, 'a', 0) + ' with ' + useBusStats(bus).slots + ' slots';
    }
    let view;
    renderer.act(() => void (view = renderer.create(createElement(View))));
    await renderer.act(() => bus.publish('a', 1));
    console.log(view.toJSON());
    renderer.act(() => view.unmount());
    console.log(bus.listeners());`;
  expect(await printedBy(program)).toBe('heard 1\n1 with 50 slots\n[]');
});

it('finds a fault with checkDelivery', async () => {
  const program = `import fc from 'fast-check';
    import { checkDelivery } from 'headgate/testing';
    const events = fc.array(fc.constant({ topic: 'a', data: 1 }));
    function setup(bus, { step }) {
      let count = 0;
      bus.on('a', async () => (count += await step('read').then(() => 1)));
      return (published) => { if (count !== published.length) throw new Error('A count was lost'); };
    }
    await checkDelivery({ events, setup, seed: 1 }).catch(({ message }) => console.log(message));`;
  expect(await printedBy(program)).toContain('A count was lost');
});

it.runIf(process.env.HEADGATE_REQUIRE_ALL ?? postgresIsInstalled())('relays from the outbox', async () => {
  const server = await startPostgres();
  onTestFinished(() => server.stop());
  const program = `import { createInbox, createOutbox } from 'headgate/postgres';
    import pg from 'pg';
    const pool = new pg.Pool({ connectionString: '${server.url}' });
    const [bus, outbox, inbox] = [createBus(), createOutbox(pool, { source: 'shop' }), createInbox(pool)];
    await outbox.migrate();
    await inbox.migrate();
    const heard = new Promise((resolve) => bus.on('a', inbox.once('a', ({ data }) => resolve(data))));
    const relay = await outbox.relay(bus);
    await outbox.add(pool, 'a', { cents: 500 });
    console.log(await heard);
    await relay.stop();
    await pool.end();`;
  expect(await printedBy(program)).toBe('{ cents: 500 }');
});
