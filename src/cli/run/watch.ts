import { once } from 'node:events';
import { realpathSync } from 'node:fs';
import { dirname } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { watch } from 'chokidar';
import { buffer, concatMap, debounceTime, Subject } from 'rxjs';
import type { Host } from '../../apps/host.js';
import { messageOf } from '../../support/message-of.js';
import { readConfig, type Config } from './config.js';
import type { Log } from './log.js';
import type { Project } from './project.js';

/** An editor's save is often several writes. */
const QUIET_MS = 150;

interface Watched {
  readonly file: string;
  readonly config: Config;
  readonly project: Project;
  readonly host: Host;
  readonly log: Log;
}

/** Reloads apps as their files change. Returns the function that stops it. */
export async function watchProject({
  file,
  config,
  project,
  host,
  log,
}: Watched): Promise<() => Promise<void>> {
  const configFile = realpathSync(file);
  const paths = new Subject<string>();
  let { apps } = config;
  // Folders rather than files, since a save may replace the file, and a module may not exist yet.
  const folders = new Set<string>();
  const newFolders = (): string[] =>
    [configFile, ...project.files]
      .map(dirname)
      .filter((folder) => !folders.has(folder) && folders.add(folder));
  const watcher = watch(newFolders(), {
    depth: 0,
    ignoreInitial: true,
    // A log or a database in the same folder is never quiet.
    ignored: (path, stats) => !!stats?.isFile() && path !== configFile && !/\.[cm]?[jt]sx?$/.test(path),
  })
    .on('add', (path) => paths.next(path))
    .on('change', (path) => paths.next(path))
    .on('error', (error) => log.warn(`Cannot watch: ${messageOf(error)}`));

  function rereadConfig(): void {
    try {
      const next = readConfig(file);
      if (!isDeepStrictEqual({ ...next, apps: undefined }, { ...config, apps: undefined })) {
        log.warn(`Only [apps] is reloaded. Restart to apply the other changes to ${file}`);
      }
      apps = next.apps;
      project.configFault = undefined;
    } catch (error) {
      const message = log.hide(messageOf(error));
      project.configFault = { name: file, running: true, error: { message, time: Date.now() } };
      log.error(`${messageOf(error)}\nThe old configuration stays in force`);
    }
  }

  async function reload(changed: string[]): Promise<void> {
    if (changed.includes(configFile)) rereadConfig();
    await project.update(host, apps, new Set(changed));
    if (!reloading.closed) watcher.add(newFolders());
  }

  const reloading = paths.pipe(buffer(paths.pipe(debounceTime(QUIET_MS))), concatMap(reload)).subscribe();
  await once(watcher, 'ready');
  return () => {
    reloading.unsubscribe();
    return watcher.close();
  };
}
