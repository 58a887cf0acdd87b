import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { createJiti, type ModuleCache } from 'jiti';
import * as rxjs from 'rxjs';
import * as apps from '../apps/index.js';
import * as headgate from '../bus/index.js';
import * as operators from '../operators/index.js';
import { messageOf } from '../support/message-of.js';
import { CommandError } from './errors.js';

/**
 * Loads a user's JavaScript or TypeScript module afresh, and returns its default export. Its file, and
 * those of the TypeScript that it imports, are added to `files`, even if it fails.
 */
export async function loadDefaultExport(path: string, files = new Set<string>()): Promise<unknown> {
  if (!existsSync(path)) throw new CommandError(`${path}: no such module`);
  const jiti = createJiti(import.meta.url, {
    moduleCache: false,
    // The module shares the running copies, wherever it lives and whatever is installed beside it.
    virtualModules: { headgate, 'headgate/apps': apps, 'headgate/operators': operators, rxjs },
  });
  const filename = realpathSync(path);
  const cache: ModuleCache = {};
  try {
    // Left to Node, a JavaScript module would be loaded once, and never again.
    const options = { filename, cache, async: true, forceTranspile: true };
    const loaded = (await jiti.evalModule(readFileSync(filename, 'utf8'), options)) as { default?: unknown };
    return loaded.default ?? loaded;
  } catch (error) {
    throw new CommandError(`${path} cannot be imported: ${messageOf(error)}`, { cause: error });
  } finally {
    for (const file of [filename, ...Object.keys(cache)]) files.add(file);
  }
}
