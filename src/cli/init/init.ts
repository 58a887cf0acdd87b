import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, resolve } from 'node:path';
import { messageOf } from '../../support/message-of.js';
import { CommandError } from '../errors.js';
import { printable } from '../terminal.js';
import { SCRIPTS, STARTER_FILES } from './starter.js';

interface Manifest {
  scripts?: Record<string, string>;
  dependencies?: Record<string, string>;
  devDependencies?: Record<string, string>;
}

/** It names no dependency: only the user knows which tarball or git URL Headgate is to come from. */
const MANIFEST = `${JSON.stringify({ private: true, type: 'module', scripts: SCRIPTS }, null, 2)}\n`;

/** Says whether it wrote the file. One that exists is left as it is. */
function create(path: string, text: string): boolean {
  try {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text, { flag: 'wx' });
    return true;
  } catch (error) {
    const { code, syscall } = error as NodeJS.ErrnoException;
    if (code === 'EEXIST' && syscall === 'open') return false;
    throw new CommandError(`${path} cannot be written: ${messageOf(error)}`);
  }
}

function findsHeadgate(manifest: string): boolean {
  try {
    return !!createRequire(resolve(manifest)).resolve('headgate/package.json');
  } catch {
    return false;
  }
}

/** Adds scripts to the package.json that installing Headgate has left, and to no other. */
function addScripts(path: string): boolean {
  let text: string;
  let manifest: Manifest;
  try {
    text = readFileSync(path, 'utf8');
    manifest = { ...(JSON.parse(text) as Manifest) };
  } catch {
    return false;
  }
  const { scripts = {}, dependencies, devDependencies } = manifest;
  const hasOwn = Object.entries(scripts).some(
    ([name, line]) => name !== 'test' || !/no test specified/.test(line),
  );
  if (hasOwn || !{ ...dependencies, ...devDependencies }.headgate) return false;
  const indent = /^[ \t]+/m.exec(text)?.[0] ?? 2;
  writeFileSync(path, `${JSON.stringify({ ...manifest, scripts: SCRIPTS }, null, indent)}\n`);
  return true;
}

/** Runs `headgate init`. */
export function init(folder: string): void {
  const tell = (wrote: boolean, name: string): void =>
    console.log(wrote ? `wrote  ${name}` : `kept   ${name} (it was already there)`);
  for (const [name, text] of Object.entries(STARTER_FILES)) tell(create(join(folder, name), text), name);

  const manifest = join(folder, 'package.json');
  const isNew = create(manifest, MANIFEST);
  const gotScripts = !isNew && addScripts(manifest);
  if (gotScripts) console.log('added  the scripts start and test to package.json');
  else tell(isNew, 'package.json');

  const hasScripts = isNew || gotScripts;
  const steps = [
    ...(resolve(folder) === process.cwd() ? [] : [`cd ${printable(JSON.stringify(folder))}`]),
    ...(findsHeadgate(manifest) ? [] : ['npm install <the tarball or git URL of Headgate>']),
    hasScripts ? 'npm start' : `npx ${SCRIPTS.start}`,
    hasScripts ? 'npm test' : `npx ${SCRIPTS.test}`,
    'npx headgate replay history.csv --app apps/house.ts',
  ];
  console.log(`\nNext:\n  ${steps.join('\n  ')}`);
}
