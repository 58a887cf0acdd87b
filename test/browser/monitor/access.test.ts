import { once } from 'node:events';
import { request } from 'node:http';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { pipeline } from 'node:stream';
import { expect, onTestFinished } from 'vitest';
import { selfSigned } from '../../transports/tls.js';
import { browserTest as test, served, textOf, visit, visitIn } from './rig.js';

const PREFIX = '/ops/bus';

/** Serves `target` over TLS, under a prefix that it strips, as a reverse proxy would. */
async function behindTls(target: string) {
  const pem = selfSigned();
  const proxy = createServer({ key: pem, cert: pem }, (incoming, outgoing) => {
    const { method, headers, url = '' } = incoming;
    const upstream = request(target + url.replace(PREFIX, ''), { method, headers }, (answer) => {
      pipeline(answer, outgoing.writeHead(answer.statusCode!, answer.headers), () => {});
    });
    incoming.pipe(upstream.on('error', () => outgoing.destroy()));
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => proxy.close().closeAllConnections());
  return `https://127.0.0.1:${(proxy.address() as AddressInfo).port}${PREFIX}`;
}

test('behind a TLS proxy a person signs in, follows the live feed, and signs out', async () => {
  const { bus, url } = await served({ token: 'open-sesame' });
  bus.on('power', () => {}, { name: 'meter' });
  const { page, cell } = await visit(`${await behindTls(url)}/#/handlers`, { ignoreHTTPSErrors: true });
  await page.getByLabel('Token').fill('open-sesame');
  await page.keyboard.press('Enter');
  await textOf(cell('meter', 'Handled')).toBe('0');
  expect(await page.context().cookies()).toMatchObject([
    { secure: true, httpOnly: true, path: `${PREFIX}/api` },
  ]);
  await bus.publish('power', 0);
  await textOf(cell('meter', 'Handled')).toBe('1');

  await page.getByRole('button', { name: 'Pause updates' }).click();
  await page.getByRole('button', { name: 'Sign out' }).click();
  await textOf(page.getByRole('status')).toBe('Signed out');
  expect(await page.context().cookies()).toEqual([]);
  expect(await page.locator('body').innerText()).not.toContain('meter');
  await page.reload();
  await page.getByLabel('Token').waitFor();
});

test('a sign-out locks every window, a paused one too, and the old cookie is refused', async () => {
  const { url } = await served({ token: 'open-sesame' });
  const { page } = await visit(url);
  await page.getByLabel('Token').fill('open-sesame');
  await page.keyboard.press('Enter');
  await textOf(page.getByRole('status')).toBe('Live');
  const another = async () => (await visitIn(await page.context().newPage(), url)).page;
  const windows = [page, await another(), await another()];
  for (const window of windows) await textOf(window.getByRole('status')).toBe('Live');
  await windows[2]!.getByRole('button', { name: 'Pause updates' }).click();
  const [{ name, value }] = (await page.context().cookies()) as any;
  const status = async () =>
    (await fetch(`${url}/api/bus`, { headers: { Cookie: `${name}=${value}` } })).status;
  expect(await status()).toBe(200);

  await page.getByRole('button', { name: 'Sign out' }).click();
  for (const window of windows) await textOf(window.locator('main h1')).toBe('Sign in');
  expect(await status()).toBe(401);
});
