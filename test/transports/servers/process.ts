import { spawn, type ChildProcess, type SpawnOptions } from 'node:child_process';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer } from 'node:net';
import { delimiter, join } from 'node:path';

export function findProgram(name: string, folders = process.env.PATH?.split(delimiter) ?? []) {
  return folders.map((folder) => join(folder, name)).find((path) => existsSync(path));
}

/**
 * A free port that nothing else takes while its server starts or restarts. It is below the range of outgoing
 * connections, and this process keeps the UDP port of that number, which tells other tests that it is taken.
 */
export async function freePort(): Promise<number> {
  const port = 10_000 + Math.floor(Math.random() * 20_000);
  const claim = createSocket('udp4').unref();
  try {
    await once(claim.bind(port, '127.0.0.1'), 'listening');
    const server = createServer().listen(port, '127.0.0.1');
    await once(server, 'listening');
    await once(server.close(), 'close');
    return port;
  } catch {
    claim.close();
    return freePort();
  }
}

const running = new Set<ChildProcess>();

/** Each server leads a process group, which holds the helpers that it starts. */
function signalGroup(child: ChildProcess) {
  try {
    process.kill(-child.pid!, 'SIGKILL');
  } catch {
    // It has ended already.
  }
}

process.on('exit', () => running.forEach(signalGroup));

/** Starts a server, and waits until its output matches `ready`. `kill` is SIGKILL. */
export async function launch(program: string, args: string[], ready?: RegExp, options: SpawnOptions = {}) {
  // The shell ends the group when its input closes, which happens however this process dies.
  const guard = 'exec 3<&0; (cat <&3 >/dev/null; kill -9 0) >/dev/null 2>&1 & exec "$@"';
  const child = spawn('sh', ['-c', guard, 'sh', program, ...args], { ...options, detached: true });
  running.add(child);
  const exited = once(child, 'exit');
  let output = '';
  const match = await new Promise<RegExpExecArray | undefined>((resolve, reject) => {
    const read = (text: string) => {
      output = (output + text).slice(-20_000);
      const found = ready?.exec(output);
      if (found) resolve(found);
    };
    child.stdout!.setEncoding('utf8').on('data', read);
    child.stderr!.setEncoding('utf8').on('data', read);
    exited.then(() => reject(new Error(`${program} ended before it was ready:\n${output}`)), reject);
    if (!ready) resolve(undefined);
  });
  return {
    match,
    kill: async () => {
      if (running.delete(child)) signalGroup(child);
      await exited;
    },
  };
}
