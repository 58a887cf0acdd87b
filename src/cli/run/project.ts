import { isDeepStrictEqual } from 'node:util';
import { defer, firstValueFrom, throwError, timeout } from 'rxjs';
import { isAppClass, type AppClass } from '../../apps/app.js';
import type { Host } from '../../apps/host.js';
import { messageOf } from '../../support/message-of.js';
import { CommandError } from '../errors.js';
import { loadDefaultExport } from '../load-module.js';
import type { AppEntry } from './config.js';
import type { Log } from './log.js';

interface AppStatus {
  readonly name: string;
  readonly running: boolean;
  readonly error?: { message: string; time: number };
}

interface Member {
  entry: AppEntry;
  /** Its source files, as of the last attempt to load it. */
  files: Set<string>;
  running: boolean;
  /** Why that attempt failed. An earlier version may be running. */
  error?: AppStatus['error'];
}

/** The apps that headgate.toml names. One that fails is reported, and harms no other. */
export class Project {
  readonly #members = new Map<string, Member>();
  readonly #log: Log;
  readonly #timeoutMs: number;
  /** Set while the configuration file cannot be reloaded. Its `name` is the file. */
  configFault: AppStatus | undefined;

  constructor(log: Log, timeoutMs: number) {
    this.#log = log;
    this.#timeoutMs = timeoutMs;
  }

  get running(): string[] {
    return [...this.#members].flatMap(([name, { running }]) => (running ? name : []));
  }

  status(): AppStatus[] {
    const apps = Array.from(this.#members, ([name, { running, error }]) => ({ name, running, error }));
    return this.configFault ? [this.configFault, ...apps] : apps;
  }

  get files(): string[] {
    return [...this.#members.values()].flatMap(({ files }) => [...files]);
  }

  /**
   * Imports the apps, which is the slow part, and returns the function that starts them. They start in
   * order, and none waits for another.
   */
  async prepare(entries: Iterable<AppEntry>): Promise<(host: Host) => Promise<unknown>> {
    const imported: [Member, AppClass<unknown>][] = [];
    for (const entry of entries) {
      const running = this.#members.get(entry.name)?.running ?? false;
      const member = { entry, files: new Set([entry.module]), running };
      const before = this.#members.get(entry.name)?.files ?? [];
      this.#members.set(entry.name, member);
      try {
        imported.push([member, await this.#import(member)]);
      } catch (error) {
        for (const file of before) member.files.add(file);
        this.#report(member, `The app '${entry.name}' failed to load: ${messageOf(error)}`, error);
      }
    }
    return (host) => Promise.all(imported.map((each) => this.#start(host, ...each)));
  }

  /** Reloads the apps whose entry or files have changed, and unloads those that `entries` lacks. */
  async update(host: Host, entries: Map<string, AppEntry>, changedFiles: Set<string>): Promise<void> {
    for (const name of this.#members.keys()) {
      if (entries.has(name)) continue;
      this.#members.delete(name);
      void host.unload(name).then(() => this.#log.info(`Unloaded '${name}'`));
    }
    // What a failed app lacks may be a file that it never got to.
    const newSource = [...changedFiles].some(
      (file) => /\.[cm]?[jt]sx?$/.test(file) && !this.files.includes(file),
    );
    const stale = [...entries.values()].filter((entry) => {
      const member = this.#members.get(entry.name);
      if (!member || !isDeepStrictEqual(member.entry, entry)) return true;
      return (!!member.error && newSource) || [...member.files].some((file) => changedFiles.has(file));
    });
    await (
      await this.prepare(stale)
    )(host);
  }

  async #import({ entry: { module }, files }: Member): Promise<AppClass<unknown>> {
    const tooSlow = (): Error => new CommandError(`${module} did not load within ${this.#timeoutMs} ms`);
    const exported = await firstValueFrom(
      defer(() => loadDefaultExport(module, files)).pipe(
        timeout({ first: this.#timeoutMs, with: () => throwError(tooSlow) }),
      ),
    );
    if (isAppClass(exported)) return exported;
    throw new CommandError(`${module}: the default export must be a class that extends App`);
  }

  async #start(host: Host, member: Member, appClass: AppClass<unknown>): Promise<void> {
    const { name, config } = member.entry;
    try {
      // A copy, so that an app which changes its config does not look like an edit of the file.
      await host.load(name, appClass, structuredClone(config));
      this.#log.info(`${member.running ? 'Reloaded' : 'Loaded'} '${name}'`);
      member.running = true;
    } catch (error) {
      this.#report(member, messageOf(error), error);
    }
  }

  #report(member: Member, message: string, error: unknown): void {
    member.error = { message: this.#log.hide(message.trim()), time: Date.now() };
    const { stack = '' } = ((error as Error).cause ?? {}) as Partial<Error>;
    const ownFrames = stack
      .split('\n')
      .filter((line) => /^\s+at /.test(line) && [...member.files].some((file) => line.includes(file)))
      .map((line) => line.trim());
    const outcome = member.running ? ['The old version keeps running'] : [];
    this.#log.error([message.trim(), ...ownFrames, ...outcome].join('\n'));
  }
}
