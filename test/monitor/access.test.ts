import { once } from 'node:events';
import { get } from 'node:http';
import { createBus } from 'headgate';
import { createMonitor, startMonitor, type ServerOptions } from 'headgate/monitor';
import { Hono } from 'hono';
import { expect, onTestFinished, test } from 'vitest';
import { monitored } from './rig.js';

async function serve(options: ServerOptions = {}) {
  const monitor = await startMonitor(createBus<{ a: number }>(), { port: 0, ...options });
  onTestFinished(monitor.close);
  return monitor;
}

test('it listens on loopback, checks the Host header, and leaves the globals alone', async () => {
  const before = [Request, Response];
  const { url } = await serve();
  expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/);
  expect(await (await fetch(`${url}/api/listeners`)).json()).toEqual([]);
  const [response] = await once(
    get(`${url}/api/listeners`, { headers: { Host: 'other.example' } }),
    'response',
  );
  expect(response.resume().statusCode).toBe(403);
  expect([Request, Response]).toEqual(before);
});

test.each([
  ['localhost:80', {}, 200],
  ['LOCALHOST', {}, 200],
  ['127.0.0.2:1', {}, 200],
  ['[::1]:7468', {}, 200],
  ['localhost.other.example', {}, 403],
  ['127.0.0.1.other.example', {}, 403],
  ['192.0.2.1', {}, 403],
  ['192.0.2.1:7468', { token: 't' }, 200],
  ['other.example', { token: 't' }, 403],
  ['ops.example:8443', { allowedHosts: ['Ops.Example'] }, 200],
])('Host %s with %j gives %i', async (Host, options, status) => {
  const { request } = monitored({}, options);
  expect((await request('/api/bus', { headers: { Host, Authorization: 'Bearer t' } })).status).toBe(status);
});

test('with a token, every route but the page and the probes needs it', async () => {
  const { bus, request } = monitored({}, { token: 'open-sesame' });
  bus.on('a', () => {});
  const paths = [
    'listeners',
    'listeners/1',
    'bus',
    'history',
    'running',
    'failures',
    'failure-groups',
    'broker',
    'jobs',
    'failed-loads',
    'feed',
    '../metrics',
  ];
  const statuses = async (headers: Record<string, string>) =>
    new Set(
      await Promise.all(paths.map(async (path) => (await request(`/api/${path}`, { headers })).status)),
    );

  expect(await statuses({})).toEqual(new Set([401]));
  expect(await statuses({ Authorization: 'Bearer open' })).toEqual(new Set([401]));
  expect(await statuses({ Authorization: 'bearer open-sesame' })).toEqual(new Set([200]));
  expect((await request('/')).status).toBe(200);

  const session = await request('/api/session', {
    method: 'POST',
    headers: { Authorization: 'Bearer open-sesame' },
  });
  const cookie = session.headers.get('Set-Cookie')!;
  expect(cookie).toMatch(/^[^;]+; HttpOnly; SameSite=Strict$/);
  expect(cookie).not.toContain('open-sesame');
  expect(await statuses({ Cookie: cookie.split(';')[0]! })).toEqual(new Set([200]));
});

test('a probe with no token gets the verdict, and nothing else', async () => {
  const outbox = { depth: () => Promise.reject(new Error('db.internal is away')) };
  const { bus, request, tick } = monitored({}, { token: 'open-sesame', outbox });
  const probes = (headers = {}) =>
    Promise.all(
      ['/api/health', '/api/ready'].map(async (path) => {
        const response = await request(path, { headers });
        return [response.status, await response.json()];
      }),
    );
  await tick();
  expect(await probes()).toEqual([
    [200, { status: 'degraded' }],
    [200, { ready: true }],
  ]);
  expect(await probes({ Authorization: 'Bearer wrong' })).toEqual(await probes());
  expect(await probes({ Authorization: 'Bearer open-sesame' })).toMatchObject([
    [200, { outbox_error: 'db.internal is away' }],
    [200, { reason: null }],
  ]);
  await bus.shutdown();
  expect(await probes()).toEqual([
    [503, { status: 'closed' }],
    [503, { ready: false }],
  ]);
});

test("a sign-out ends that session's cookie and feeds for good, and no other session", async () => {
  const { request } = monitored({}, { token: 'open-sesame' });
  const signIn = (headers = {}) =>
    request('/api/session', { method: 'POST', headers: { ...headers, Authorization: 'Bearer open-sesame' } });
  const newSession = async () => ({ Cookie: (await signIn()).headers.get('Set-Cookie')!.split(';')[0]! });
  const [mine, theirs] = [await newSession(), await newSession()];
  expect((await signIn(mine)).headers.get('Set-Cookie'), 'a second window joins the session').toBe(null);
  const feed = (await request('/api/feed', { headers: mine })).text();

  await request('/api/session', { method: 'DELETE', headers: mine });
  await feed;
  expect((await request('/api/bus', { headers: mine })).status).toBe(401);
  expect((await request('/api/bus', { headers: theirs })).status).toBe(200);
  const restarted = monitored({}, { token: 'open-sesame' });
  expect((await restarted.request('/api/bus', { headers: mine })).status).toBe(401);
});

test.each([
  [{ host: '0.0.0.0' }, "host '0.0.0.0' is not a loopback address, so it needs a token"],
  [{ host: '::' }, 'needs a token'],
  [{ host: 'http://localhost' }, 'no scheme or port'],
  [{ token: '' }, 'token must be a non-empty string'],
  [{ token: 'two words' }, /no spaces$/],
  [{ port: 70_000 }, 'port must be a whole number from 0 to 65535'],
  [{ allowedHosts: ['https://ops.example'] }, 'allowedHosts must be'],
  [{ store: Promise.resolve() }, 'store must be what openStore resolves to'],
  [{ prot: 1 }, "unknown option 'prot'; allowed: host, port"],
])('%j is refused', async (options, message) => {
  await expect(serve(options as ServerOptions)).rejects.toThrow(message);
});

test('a port in use is named, and close ends an open feed and frees the port', async () => {
  const { url, close } = await serve();
  const port = Number(new URL(url).port);
  await expect(serve({ port })).rejects.toThrow(`port ${port}: the port is in use`);
  const feed = (await fetch(`${url}/api/feed`)).text().then(
    () => 'ended',
    () => 'ended',
  );
  await Promise.all([close(), close()]);
  expect(await feed).toBe('ended');
  expect((await serve({ port })).url).toBe(url);
});

test("the handler mounts in a user's server, until it is closed", async () => {
  const monitor = createMonitor(createBus(), { basePath: '/ops/bus/' });
  const app = new Hono().all('/ops/bus/*', (c) => monitor.fetch(c.req.raw));
  for (const path of ['', '/', '/api/listeners', '/metrics']) {
    expect((await app.request(`/ops/bus${path}`)).status).toBe(200);
  }
  await monitor.close();
  expect((await app.request('/ops/bus/api/listeners')).status).toBe(503);
  expect(() => createMonitor(createBus(), { basePath: 'ops' })).toThrow('basePath must be');
});

test("the page carries its libraries' licences", async () => {
  const html = await (await monitored().request('/')).text();
  expect(html).toMatch(/\/\*! preact\s+The MIT License[^]*\/\*! uplot\s+The MIT License/);
});
