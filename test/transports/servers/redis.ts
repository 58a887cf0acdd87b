import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { findProgram, freePort, launch } from './process.js';

export const redisIsInstalled = () => findProgram('redis-server') !== undefined;

export const redisIsVersion6 = () => execFileSync('redis-server', ['--version']).includes(' v=6.');

/** A throwaway Redis on loopback. With `durable` it writes each change to disk before it answers. */
export async function startRedis({ durable = false, args = [] as string[] } = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'headgate-redis-'));
  const port = await freePort();
  const storage = durable ? ['--appendonly', 'yes', '--appendfsync', 'always'] : ['--appendonly', 'no'];
  const all = [
    '--bind',
    '127.0.0.1',
    '--port',
    `${port}`,
    '--dir',
    folder,
    '--save',
    '',
    ...storage,
    ...args,
  ];
  const start = () => launch('redis-server', all, /Ready to accept connections/);
  let server = await start();
  return {
    url: `redis://127.0.0.1:${port}`,
    async restart() {
      await server.kill();
      server = await start();
    },
    async stop() {
      await server.kill();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

/** One Sentinel, which is a quorum by itself, for the primary on that port. */
export async function startSentinel(name: string, primaryPort: string) {
  const folder = mkdtempSync(join(tmpdir(), 'headgate-sentinel-'));
  const port = await freePort();
  const file = join(folder, 'sentinel.conf');
  writeFileSync(
    file,
    `bind 127.0.0.1\nport ${port}\ndir ${folder}\nsentinel monitor ${name} 127.0.0.1 ${primaryPort} 1\n`,
  );
  const { kill } = await launch('redis-server', [file, '--sentinel'], /\+slave/);
  return {
    url: `redis://127.0.0.1:${port}`,
    async stop() {
      await kill();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
