import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';

export interface RoleProcess {
  readonly role: string;
  /** Where it listens, once it does. Rejects if it ends before that. */
  readonly url: Promise<string>;
  /** Resolves to its exit code, or to null if a signal ended it. */
  readonly exited: Promise<number | null>;
  readonly end: (signal: NodeJS.Signals) => Promise<number | null>;
}

/** Runs one role of the service with Node, as a container's runtime would. */
export function startRole(
  command: string[],
  role: string,
  env: Record<string, string>,
  stderr: 'inherit' | number = 'inherit',
): RoleProcess {
  const child = spawn(process.execPath, [...command, role], {
    env: { ...process.env, ...env },
    stdio: ['ignore', 'pipe', stderr],
  });
  const kill = (): void => void child.kill('SIGKILL');
  process.on('exit', kill);
  const exited = once(child, 'exit').then(([code]) => {
    process.off('exit', kill);
    return code as number | null;
  });
  const url = Promise.race([
    once(createInterface(child.stdout!), 'line').then(([line]) =>
      (line as string).replace('Listening on ', ''),
    ),
    exited.then((code) => Promise.reject(new Error(`${role} ended with code ${code} before it listened`))),
  ]);
  url.catch(() => {}); // The migration never listens, and nobody asks.
  return {
    role,
    url,
    exited,
    end(signal) {
      child.kill(signal);
      return exited;
    },
  };
}
