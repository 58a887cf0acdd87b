import { execFile } from 'node:child_process';

/** Runs a program to its end, and returns its standard output. If it fails, the error has all that it printed. */
export const run = (program: string, args: string[], cwd: string) =>
  new Promise<string>((resolve, reject) => {
    execFile(program, args, { cwd, maxBuffer: Infinity }, (error, stdout) =>
      error ? reject(new Error(`${error.message}\n${stdout}`)) : resolve(stdout),
    );
  });
