import { execFileSync } from 'node:child_process';
import { resolve } from 'node:path';
import { createBus } from 'headgate';
import { memoryTransport } from 'headgate/memory';
import { createMonitor } from 'headgate/monitor';
import { of } from 'rxjs';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { replayCommand } from '../../src/monitor/http/replay-command.js';
import { latch, never, settle } from '../support/core.js';
import { fail, monitored } from './rig.js';

const linesOf = async (response: Promise<Response>) => (await (await response).text()).split('\n');

test('the depth, the connection and the counts are in the API, the history and the metrics', async () => {
  const { bus, get, request, tick } = monitored({ transport: memoryTransport({ prefetch: 2 }) });
  bus.on('job', never);
  await bus.start();
  await bus.publish('unwanted', 0);
  for (let index = 0; index < 7; index++) await bus.publish('job', index);
  await settle();

  expect(await get('/api/broker')).toMatchObject({
    broker: {
      status: 'connected',
      group: 'default',
      depth: { waiting: 5, unacknowledged: 2 },
      messages: { sent: 8, unmatched: 1 },
    },
    outbox: null,
  });
  await tick();
  expect(await get('/api/history')).toMatchObject([
    { broker: { connected: true, waiting: 5, unmatched_per_second: 1 } },
  ]);
  expect(await linesOf(request('/metrics'))).toEqual(
    expect.arrayContaining([
      'headgate_broker_state{state="connected"} 1',
      'headgate_broker_state{state="reconnecting"} 0',
      'headgate_broker_waiting 5',
      'headgate_broker_unacknowledged 2',
      'headgate_broker_retrying 0',
      'headgate_broker_dead_letters 0',
      'headgate_broker_oldest_age_seconds 1',
      'headgate_transport_messages_total{event="unmatched"} 1',
    ]),
  );
});

test("each known listener's lane is in the API and the metrics", async () => {
  const transport = memoryTransport({ redeliveryDelayMs: 600_000 });
  const { bus, get, request, advance } = monitored({ transport });
  bus.on('order', fail('declined'), { name: 'charge', app: 'shop', mode: 'queued', key: ({ data }) => data });
  bus.on('order', () => {}, { name: 'mail', pauseWhile: of(true) });
  await bus.start();
  await bus.publish('order', 'ann');
  await advance(5000);

  expect((await get('/api/broker')).broker.listeners).toMatchObject([
    {
      app: 'shop',
      name: 'charge',
      occurrence: 1,
      pattern: 'order',
      state: 'active',
      retrying: 1,
      blocked: [
        { key: 'ann', topic: 'order', error: expect.stringContaining('declined'), failures: 1, since: 0 },
      ],
    },
    { app: null, name: 'mail', state: 'paused', waiting: 1, oldest_age_ms: 5000, blocked: [] },
  ]);
  const [charge, mail] = [
    'app="shop",listener="charge",occurrence="1"',
    'app="",listener="mail",occurrence="1"',
  ];
  expect(await linesOf(request('/metrics'))).toEqual(
    expect.arrayContaining([
      `headgate_lane_retrying{${charge}} 1`,
      `headgate_lane_blocked_keys{${charge}} 1`,
      `headgate_lane_blocked_seconds{${charge}} 5`,
      `headgate_lane_state{${mail},state="paused"} 1`,
      `headgate_lane_state{${mail},state="absent"} 0`,
      `headgate_lane_waiting{${mail}} 1`,
      `headgate_lane_oldest_age_seconds{${mail}} 5`,
    ]),
  );
});

test('a bus is ready from its start until its shutdown begins, and alive until that ends', async () => {
  const { bus, request } = monitored({ transport: memoryTransport() });
  const probes = () =>
    Promise.all(
      ['/api/ready', '/api/health'].map(async (path) => {
        const response = await request(path);
        const { reason, status } = (await response.json()) as any;
        return `${response.status} ${status ?? reason}`;
      }),
    );
  const { opened, open } = latch();
  bus.on('job', () => opened);
  expect(await probes()).toEqual(['503 The bus has not connected. Call bus.start()', '200 ok']);
  await bus.start();
  await bus.publish('job', 0);
  await settle();
  expect(await probes()).toEqual(['200 null', '200 ok']);
  const closed = bus.shutdown();
  expect(await probes()).toEqual(['503 The bus is closing', '200 degraded']);
  open();
  await closed;
  expect(await probes()).toEqual(['503 The bus is closed', '503 closed']);
});

test('a bus with no broker is ready, also when the monitor is given only what it reads', async () => {
  const { stats, listeners, running, activity$, scheduler, observe } = createBus();
  const monitor = createMonitor({ stats, listeners, running, activity$, scheduler, observe });
  onTestFinished(monitor.close);
  const status = async (path: string) => (await monitor.fetch(new Request(`http://localhost${path}`))).status;
  expect([await status('/api/ready'), await status('/api/dead-letters')]).toEqual([200, 404]);
});

describe("an outbox's depth", () => {
  test('has no series while it cannot be read, and the health says why', async () => {
    const depth = vi.fn(async () => ({ waiting: 3, scheduled: 1, deadLetters: 2 }));
    const { get, request } = monitored({}, { outbox: { depth } });
    const series = async () =>
      (await linesOf(request('/metrics'))).filter((line) => line.startsWith('headgate_outbox'));
    expect(await series()).toEqual([
      'headgate_outbox_depth_known 1',
      'headgate_outbox_waiting 3',
      'headgate_outbox_scheduled 1',
      'headgate_outbox_dead_letters 2',
    ]);
    depth.mockRejectedValue(new Error('the database is away'));
    expect(await series()).toEqual(['headgate_outbox_depth_known 0']);
    expect(await get('/api/health')).toMatchObject({
      status: 'degraded',
      outbox_error: 'the database is away',
    });
  });

  test('is asked for less often when it is slow, and only once while it hangs', async () => {
    const depth = vi.fn(
      () => new Promise<{ waiting: number }>((resolve) => setTimeout(resolve, 200, { waiting: 1 })),
    );
    const { get, tick } = monitored({}, { outbox: { depth } }, ['setTimeout', 'clearTimeout', 'performance']);
    const pass = async (seconds: number) => {
      for (let second = 0; second < seconds; second++) await tick();
    };
    await pass(12);
    expect(depth.mock.calls.length).toBeLessThanOrEqual(3);
    expect((await get('/api/history')).at(-1).outbox).toEqual({ waiting: 1 });

    depth.mockClear().mockReturnValue(new Promise(() => {}));
    await pass(60);
    expect(depth).toHaveBeenCalledOnce();
    expect((await get('/api/broker')).outbox).toEqual({
      depth: null,
      depth_error: 'There was no answer in 3000 ms',
    });
  });
});

test.each([false, true])('dead letters are paged, with payloads only when asked (%s)', async (payloads) => {
  const transport = memoryTransport({ maxDeliveries: 1 });
  const { bus, get } = monitored({ transport }, { payloads });
  bus.on('order', fail('declined'), { name: 'billing' });
  await bus.start();
  for (let index = 0; index < 3; index++) await bus.publish('order', 'SECRET');
  await settle();

  const page = await get('/api/dead-letters?limit=2');
  const letter = { topic: 'order', error: expect.stringContaining('declined'), attempts: 1 };
  expect(page).toMatchObject({ letters: [letter, letter], more: true });
  expect(JSON.stringify(page).includes('SECRET')).toBe(payloads);
  expect(await get('/api/dead-letters?limit=2&offset=2')).toMatchObject({ letters: [letter], more: false });
  expect(await transport.deadLetters.count()).toBe(3);
});

test("the replay command keeps users' names as text in a shell, and means one broker in any folder", () => {
  const group = `-it's $(echo no) "a" group`;
  const transport: any = { group, destination: { system: 'redis', name: 'shop' } };
  const words = (command: string, url = 'URL') =>
    execFileSync('sh', ['-c', command.replace('npx', "printf '%s\\n'")], {
      encoding: 'utf8',
      env: { HEADGATE_URL: url },
      stdio: 'pipe',
    })
      .trim()
      .split('\n')
      .slice(3);
  expect(words(replayCommand(transport, undefined, 'x1'))).toEqual([
    '--url',
    'URL',
    `--group=${group}`,
    '--name',
    'shop',
    '--id',
    'x1',
  ]);
  expect(words(replayCommand(transport, 'my home/headgate.toml'))).toEqual([
    `--config=${resolve('my home/headgate.toml')}`,
  ]);
  expect(() => words(replayCommand(transport, undefined), '')).toThrow(/HEADGATE_URL: parameter/);
});
