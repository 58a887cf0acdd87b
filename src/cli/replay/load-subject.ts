import { isAppClass } from '../../apps/app.js';
import type { Bus } from '../../bus/index.js';
import { messageOf } from '../../support/message-of.js';
import { CommandError } from '../errors.js';
import { loadDefaultExport } from '../load-module.js';
import { appSubject, type AppFlags, type AppModule } from './app-subject.js';
import { unlessStuck, type Subject } from './subject.js';

const isClass = (value: unknown): boolean => /^class\b/.test(Function.prototype.toString.call(value));

/** Loads the modules, which run on one bus. The apps among them share one home. */
export async function loadSubject(paths: string[], flags: AppFlags): Promise<Subject> {
  const modules: AppModule[] = [];
  const functions: Subject[] = [];
  for (const path of new Set(paths)) {
    const stuck = `${path} cannot be imported: it awaits something that never comes`;
    const exported = await unlessStuck(loadDefaultExport(path), stuck);
    if (isAppClass(exported)) modules.push({ path, appClass: exported });
    else functions.push(functionSubject(path, exported));
  }
  const flag =
    (flags.config && '--config') ?? (flags.mocks && '--mocks') ?? (flags.obeyCalls && '--obey-calls');
  if (flag && modules.length === 0) {
    throw new CommandError(`${flag} is for an App class, and ${paths[0]} exports a function`);
  }
  const apps = modules.length > 0 ? await appSubject(modules, flags) : undefined;
  return {
    ...apps,
    async start(stage) {
      for (const subject of functions) await subject.start(stage);
      await apps?.start(stage);
    },
  };
}

function functionSubject(path: string, exported: unknown): Subject {
  if (typeof exported !== 'function' || isClass(exported)) {
    const allowed = "a class that extends App from 'headgate/apps', or a function that takes the bus";
    throw new CommandError(`${path}: the default export must be ${allowed}`);
  }
  return {
    async start({ bus }) {
      try {
        const hint = 'it never returned. To read a stream, start the loop without awaiting it';
        await unlessStuck((exported as (bus: Bus) => unknown)(bus), hint);
      } catch (error) {
        throw new CommandError(`${path}: the default export failed: ${messageOf(error)}`);
      }
    },
  };
}
