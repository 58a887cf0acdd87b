import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { transformSync } from 'esbuild';

const folder = join(import.meta.dirname, '../../examples/pipeline');

/**
 * Runs examples/pipeline, and returns its last line once it has exited by itself. With a URL, the line for
 * that broker takes the place of the default one.
 */
export async function runOrders(url?: string) {
  let source = readFileSync(join(folder, 'main.ts'), 'utf8');
  if (url) {
    const { protocol, host } = new URL(url);
    const adapter = protocol === 'amqp:' ? 'rabbitmq' : protocol.slice(0, -1);
    const line = source.split('\n').find((text) => text.includes(`headgate/${adapter}`))!;
    source = source.replace(/^const transport.*/m, line.slice('// '.length).replace(/localhost:\d+/, host));
  }
  const { stdout } = await promisify(execFile)(
    process.execPath,
    ['--import', 'tsx', '--input-type=module', '--eval', transformSync(source, { loader: 'ts' }).code],
    { cwd: folder, env: { ...process.env, TSX_TSCONFIG_PATH: join(folder, '../../tsconfig.json') } },
  );
  return stdout.trimEnd().split('\n').at(-1);
}
