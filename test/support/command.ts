import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';

const root = join(import.meta.dirname, '../..');

export function writeFiles(folder: string, files: Record<string, string | Uint8Array>) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
}

/** Writes files to a folder that lasts as long as the test, and returns the folder. */
export function folderWith(files: Record<string, string | Uint8Array>) {
  const folder = mkdtempSync(join(tmpdir(), 'headgate-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  writeFiles(folder, files);
  return folder;
}

/** Starts the `headgate` command, which `build.ts` has built. */
export function startCommand(args: string[], cwd: string, env: Record<string, string> = {}) {
  return startNode([join(root, 'dist/cli/main.js'), ...args], cwd, env);
}

/** Starts a process that lasts no longer than the test. */
export function startNode(args: string[], cwd: string, env: Record<string, string> = {}) {
  const child = spawn(process.execPath, args, { cwd, env: { ...process.env, TZ: 'UTC', ...env } });
  onTestFinished(() => void child.kill('SIGKILL'));
  const output = { stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text: string) => (output.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text: string) => (output.stderr += text));
  let over = false;
  const ended = once(child, 'close').then(([code]) => {
    over = true;
    return { code: code as number | null, ...output };
  });
  return {
    child,
    ended,
    output,
    /** Resolves once `text` has been printed that many times. Rejects if the command ends first. */
    printed: async (stream: 'stdout' | 'stderr', text: string, times = 1) => {
      while (output[stream].split(text).length <= times) {
        if (over) throw new Error(`It ended without printing '${text}':\n${output.stdout}${output.stderr}`);
        await Promise.race([once(child[stream], 'data'), ended]);
      }
    },
  };
}
