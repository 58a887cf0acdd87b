import { once } from 'node:events';
import { existsSync, realpathSync } from 'node:fs';
import { basename, extname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isAppClass, type AppClass } from '../../apps/app.js';
import { followStates } from '../../apps/home/follow-states.js';
import { noteServiceCall } from '../../apps/home/home.js';
import { Host } from '../../apps/host.js';
import type { Bus } from '../../bus/index.js';
import { messageOf } from '../../support/message-of.js';
import { CommandError } from '../errors.js';
import { loadDefaultExport } from '../load-module.js';
import { formatLogEntry } from '../log-line.js';
import type { Display } from './display.js';
import type { Recording } from './recording.js';

/** What a module is tried on. */
export interface Stage {
  readonly bus: Bus;
  readonly recording: Recording;
  readonly display: Display;
  /** The time in the recording, which under `--speed` is not the bus's. */
  readonly recordedTime: () => number;
}

/** The module that is being tried: a function that takes the bus, or an App class. */
export interface Subject {
  start(stage: Stage): Promise<void>;
  /** The last event has been played. */
  endOfRecording?(): void;
  /** The bus has shut down. */
  stop?(): Promise<void>;
}

const DEFAULT_CONFIG = 'headgate.toml';

/** In real time, since the recording's clock stands still while a hook waits. */
const HOOK_TIMEOUT_MS = 30_000;

/** Rejects if the process runs out of things to wait for, where Node would exit without a word. */
function unlessStuck<Result>(work: Result, message: string): Promise<Awaited<Result>> {
  const stuck = once(process, 'beforeExit').then(() => Promise.reject(new CommandError(message)));
  return Promise.race([stuck, work]);
}

function awaitHook(work: Promise<void>, hook: string): Promise<void> {
  const late = sleep(HOOK_TIMEOUT_MS, undefined, { ref: false }).then(() => {
    throw new CommandError(`${hook} did not return within ${HOOK_TIMEOUT_MS} ms`);
  });
  return unlessStuck(Promise.race([work, late]), `${hook} never returned`);
}

const isClass = (value: unknown): boolean => /^class\b/.test(Function.prototype.toString.call(value));

export async function loadSubject(path: string, configPath: string | undefined): Promise<Subject> {
  const stuck = `${path} cannot be imported: it awaits something that never comes`;
  const exported = await unlessStuck(loadDefaultExport(path), stuck);
  if (isAppClass(exported)) return appSubject(exported, await configsOf(path, exported, configPath));
  if (typeof exported !== 'function' || isClass(exported)) {
    const allowed = "a class that extends App from 'headgate/apps', or a function that takes the bus";
    throw new CommandError(`${path}: the default export must be ${allowed}`);
  }
  if (configPath) throw new CommandError(`--config is for an App class, and ${path} exports a function`);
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

/** The name and config of each `[apps.NAME]` that runs this module. With none, it runs once, unconfigured. */
async function configsOf(
  path: string,
  appClass: AppClass<unknown>,
  configPath: string | undefined,
): Promise<{ name: string; config?: unknown }[]> {
  if (configPath ?? existsSync(DEFAULT_CONFIG)) {
    const { readConfig } = await import('../run/config.js');
    const apps = [...readConfig(configPath ?? DEFAULT_CONFIG).apps.values()].filter(
      ({ module }) => existsSync(module) && realpathSync(module) === realpathSync(path),
    );
    if (apps.length > 0) return apps;
    if (configPath) throw new CommandError(`${configPath} has no [apps.NAME] whose module is ${path}`);
  }
  return [{ name: /^(_?default)?$/.test(appClass.name) ? basename(path, extname(path)) : appClass.name }];
}

function appSubject(appClass: AppClass<unknown>, apps: { name: string; config?: unknown }[]): Subject {
  let host: Host;
  return {
    async start({ bus, recording, display, recordedTime }) {
      display.serviceCalls = 0;
      host = new Host(bus, {
        home: {
          ...followStates(bus, recording.startingStates),
          callService: async (...call) => display.serviceCall(noteServiceCall(recordedTime(), ...call)),
        },
        log(entry) {
          if (entry.level !== 'debug') display.print(formatLogEntry({ ...entry, time: recordedTime() }));
        },
      });
      try {
        for (const { name, config } of apps) {
          await awaitHook(host.load(name, appClass, config), `The onInitialize of '${name}'`);
        }
      } catch (error) {
        throw new CommandError(messageOf(error), { cause: error });
      }
    },
    endOfRecording: () => host.discardHolds(),
    stop: () => awaitHook(host.stop(), 'onShutdown'),
  };
}
