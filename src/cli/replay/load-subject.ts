import { isAppClass } from '../../apps/app.js';
import type { Bus } from '../../bus/index.js';
import { messageOf } from '../../support/message-of.js';
import { CommandError } from '../errors.js';
import { loadDefaultExport } from '../load-module.js';
import { appSubject, type AppFlags } from './app-subject.js';
import { unlessStuck, type Subject } from './subject.js';

const isClass = (value: unknown): boolean => /^class\b/.test(Function.prototype.toString.call(value));

export async function loadSubject(path: string, flags: AppFlags): Promise<Subject> {
  const stuck = `${path} cannot be imported: it awaits something that never comes`;
  const exported = await unlessStuck(loadDefaultExport(path), stuck);
  if (isAppClass(exported)) return appSubject(path, exported, flags);
  if (typeof exported !== 'function' || isClass(exported)) {
    const allowed = "a class that extends App from 'headgate/apps', or a function that takes the bus";
    throw new CommandError(`${path}: the default export must be ${allowed}`);
  }
  const flag =
    (flags.config && '--config') ?? (flags.mocks && '--mocks') ?? (flags.obeyCalls && '--obey-calls');
  if (flag) throw new CommandError(`${flag} is for an App class, and ${path} exports a function`);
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
