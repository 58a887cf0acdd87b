import { execFileSync } from 'node:child_process';
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { findProgram, freePort, launch } from '../transports/servers/process.js';

/** Debian keeps the server's programs off the path, in a folder for each version. */
const DEBIAN = '/usr/lib/postgresql';

/** `POSTGRES_BIN` names the folder of one installation. */
function findInitdb() {
  if (process.env.POSTGRES_BIN) return findProgram('initdb', [process.env.POSTGRES_BIN]);
  const versions = existsSync(DEBIAN) ? readdirSync(DEBIAN).sort((a, b) => Number(b) - Number(a)) : [];
  const folders = versions.map((version) => join(DEBIAN, version, 'bin'));
  return findProgram('initdb', folders) ?? findProgram('initdb');
}

export const postgresIsInstalled = () => findInitdb() !== undefined;

/** PostgreSQL refuses to run as root. */
function owner() {
  if (process.getuid?.() !== 0) return undefined;
  const id = (flag: string) => Number(execFileSync('id', [flag, 'nobody']));
  return { uid: id('-u'), gid: id('-g') };
}

/** A throwaway PostgreSQL on loopback. With `durable` each commit waits for the disk, as by default. */
export async function startPostgres({ durable = false, settings = [] as string[] } = {}) {
  const initdb = findInitdb()!;
  const folder = mkdtempSync(join(tmpdir(), 'headgate-postgres-'));
  const user = owner();
  if (user) chownSync(folder, user.uid, user.gid);
  const options = { ...user, cwd: folder, env: { ...process.env, LC_ALL: 'C' } };
  execFileSync(initdb, ['-D', folder, '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--no-sync'], options);

  const port = await freePort();
  const args = ['-D', folder, '-h', '127.0.0.1', '-p', `${port}`, '-k', '', ...(durable ? [] : ['-F'])];
  args.push(...settings.flatMap((setting) => ['-c', setting]));
  const start = () => launch(join(dirname(initdb), 'postgres'), args, /ready to accept connections/, options);
  // The immediate mode writes nothing out, like a crash. Unlike SIGKILL, it also ends the server's children.
  const crash = async () => {
    execFileSync(join(dirname(initdb), 'pg_ctl'), ['stop', '-D', folder, '-m', 'immediate'], options);
    await server.kill();
  };
  let server = await start();
  return {
    url: `postgres://postgres@127.0.0.1:${port}/postgres`,
    async restart() {
      await crash();
      server = await start();
    },
    async stop() {
      await crash();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

const findPgBouncer = () => findProgram('pgbouncer') ?? findProgram('pgbouncer', ['/usr/sbin']);

export const pgBouncerIsInstalled = () => findPgBouncer() !== undefined;

/** A PgBouncer in transaction mode, on loopback, which replaces a server connection after each use. */
export async function startPgBouncer(target: string) {
  const folder = mkdtempSync(join(tmpdir(), 'headgate-pgbouncer-'));
  const user = owner();
  if (user) chownSync(folder, user.uid, user.gid);
  const url = new URL(target);
  const port = await freePort();
  const config = join(folder, 'pgbouncer.ini');
  const lines = [
    '[databases]',
    `postgres = host=127.0.0.1 port=${url.port} user=postgres`,
    '[pgbouncer]',
    'listen_addr = 127.0.0.1',
    `listen_port = ${port}`,
    'unix_socket_dir =',
    'auth_type = any',
    'pool_mode = transaction',
    'server_lifetime = 0',
  ];
  writeFileSync(config, lines.join('\n'));
  const server = await launch(findPgBouncer()!, [config], /process up/, { ...user, cwd: folder });
  url.port = `${port}`;
  return {
    url: url.href,
    stop: async () => {
      await server.kill();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
