import { existsSync, realpathSync } from 'node:fs';
import { basename, extname } from 'node:path';
import type { AppClass } from '../../apps/app.js';
import { followStates } from '../../apps/home/follow-states.js';
import { LocalHome } from '../../apps/home/local-home.js';
import { placeOf, type HomeLocation } from '../../apps/home/location.js';
import { STATE_CHANGED } from '../../apps/home/state.js';
import { Host, type AppHostOptions } from '../../apps/host.js';
import { isObject } from '../../support/check.js';
import { messageOf } from '../../support/message-of.js';
import { CommandError } from '../errors.js';
import { loadDefaultExport } from '../load-module.js';
import { formatLogEntry } from '../log-line.js';
import type { Config } from '../run/config.js';
import { EntityMentions } from '../unknown-entities.js';
import { awaitHook, type Stage, type Subject } from './subject.js';

const DEFAULT_CONFIG = 'headgate.toml';

export interface AppFlags {
  /** The file that an App's config comes from. */
  config?: string;
  /** A module whose default export answers service calls and commands. */
  mocks?: string;
  obeyCalls?: boolean;
}

export interface AppModule {
  readonly path: string;
  readonly appClass: AppClass<unknown>;
}

interface Setup {
  readonly apps: Map<string, AppModule & { config?: unknown }>;
  readonly location?: HomeLocation;
}

type Mocks = Map<string, (request: never) => unknown>;

/** The reader knows every table, and so is slow to load. */
async function readSettings(file: string): Promise<Config & { location: HomeLocation }> {
  const { locationFrom, readConfig } = await import('../run/config.js');
  const config = readConfig(file);
  return { ...config, location: locationFrom(config) };
}

/** A module runs once for each `[apps.NAME]` that names it. With none, it runs once, unconfigured. */
async function setupOf(modules: AppModule[], configPath?: string): Promise<Setup> {
  const file = configPath ?? (existsSync(DEFAULT_CONFIG) ? DEFAULT_CONFIG : undefined);
  const config = file === undefined ? undefined : await readSettings(file);
  const entries = [...(config?.apps.values() ?? [])].filter(({ module }) => existsSync(module));
  const apps: Setup['apps'] = new Map();
  for (const { path, appClass } of modules) {
    const own = entries.filter(({ module }) => realpathSync(module) === realpathSync(path));
    for (const { name, config } of own) apps.set(name, { path, appClass, config });
    if (own.length > 0) continue;
    if (configPath && !config?.home) {
      throw new CommandError(`${configPath} has no [apps.NAME] whose module is ${path}`);
    }
    const name = /^(_?default)?$/.test(appClass.name) ? basename(path, extname(path)) : appClass.name;
    // Loading a name a second time would replace the first app.
    apps.set(apps.has(name) || config?.apps.has(name) ? path : name, { path, appClass });
  }
  return { apps, location: config?.location };
}

async function loadMocks(path: string | undefined): Promise<Mocks> {
  const exported = path ? await loadDefaultExport(path) : {};
  const entries = isObject(exported) ? Object.entries(exported) : undefined;
  if (entries?.every(([, mock]) => typeof mock === 'function')) return new Map(entries) as Mocks;
  throw new CommandError(
    `${path}: the default export must be an object of functions, such as { 'weather.get_forecasts': () => response }`,
  );
}

/** A home whose states come from the recording, and which prints what the app asks of it. */
function recordedHome(stage: Stage, mocks: Mocks, obeyCalls = false): NonNullable<AppHostOptions['home']> {
  const { bus, recording, display, recordedTime } = stage;
  const unanswered = new Set<string>();
  const home = new LocalHome(bus, {
    obeyCalls,
    now: recordedTime,
    onRequest: (kind, name, data) => display.request(recordedTime(), kind, `${name} ${JSON.stringify(data)}`),
    onCall(call, wantsResponse) {
      display.serviceCall(call);
      const name = `${call.domain}.${call.service}`;
      if (!wantsResponse || mocks.has(name) || unanswered.has(name)) return;
      unanswered.add(name);
      display.say(`warning: the app wants the response of ${name}, and gets none. Give one with --mocks`);
    },
  });
  home.cache.replace(recording.startingStates);
  for (const [name, mock] of mocks) home.mocks.set(name, mock);
  return { ...home.forApps(), ...followStates(bus, home.cache) };
}

export async function appSubject(modules: AppModule[], flags: AppFlags): Promise<Subject> {
  const { apps, location } = await setupOf(modules, flags.config);
  const mocks = await loadMocks(flags.mocks);
  const mentions = new EntityMentions();
  let host: Host;
  let warnOfUnknownEntities: () => void;
  return {
    async start(stage) {
      const { bus, recording, display, recordedTime } = stage;
      const place = placeOf(location, recording.location);
      display.serviceCalls = 0;
      display.timeZone = place.timeZone;
      const options: AppHostOptions = {
        ...place,
        home: recordedHome(stage, mocks, flags.obeyCalls),
        log(entry) {
          if (entry.level === 'debug') return;
          display.print(formatLogEntry({ ...entry, time: recordedTime() }, place.timeZone));
        },
      };
      host = new Host(bus, options, {
        isReplay: true,
        homeTime: recordedTime,
        // A recording holds what an app listens to, and seldom what it switches.
        onEntityNamed: (mention) => mention.use !== 'call' && mentions.note(mention),
      });

      // An entity may appear at any point, so only the end can tell that it never did.
      const entityIds = new Set(recording.startingStates.map(({ entityId }) => entityId));
      bus
        .observe(`${STATE_CHANGED}*`)
        .subscribe(({ topic }) => entityIds.add(topic.slice(STATE_CHANGED.length)));
      warnOfUnknownEntities = () =>
        mentions.check([...entityIds]).forEach((text) => display.say(`warning: ${text}`));
      try {
        for (const [name, { appClass, config }] of apps) {
          await awaitHook(host.load(name, appClass, config), `The onInitialize of '${name}'`);
        }
      } catch (error) {
        throw new CommandError(messageOf(error), { cause: error });
      }
    },
    endOfRecording: () => host.endTimers(),
    stop() {
      warnOfUnknownEntities();
      return awaitHook(host.stop(), 'onShutdown');
    },
  };
}
