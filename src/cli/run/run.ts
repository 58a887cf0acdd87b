import { dirname, resolve } from 'node:path';
import { noop } from 'rxjs';
import { placeOf } from '../../apps/home/location.js';
import { Host } from '../../apps/host.js';
import type { Home } from '../../apps/index.js';
import type { EntityMention } from '../../apps/surroundings.js';
import { createBus, type Bus } from '../../bus/index.js';
import { internalsOf } from '../../bus/internals.js';
import { createMonitor, type ServerOptions } from '../../monitor/index.js';
import { messageOf } from '../../support/message-of.js';
import { CommandError } from '../errors.js';
import { onInterrupts } from '../interrupts.js';
import { monitorFrom } from '../monitor-config.js';
import { statsTable } from '../stats-table.js';
import { onStrayErrors } from '../stray-errors.js';
import { transportFrom } from '../transport-config.js';
import { EntityMentions } from '../unknown-entities.js';
import { limitFrom, locationFrom, readConfig, type Config } from './config.js';
import { openHome, tokenFrom, type OpenHome } from './home.js';
import { createLog, type Log } from './log.js';
import { Project } from './project.js';
import { openStorage, type Storage } from './storage.js';
import { watchProject } from './watch.js';

/** What has been started so far, and so has to be stopped. */
interface Parts {
  storage?: Storage;
  monitor?: { close(): Promise<void> };
  home?: OpenHome;
  host?: Host;
  stopWatching?: () => Promise<void>;
}

/** Runs `headgate run`, and returns the exit code. */
export async function run(file: string, watch: boolean): Promise<number> {
  const config = readConfig(file);
  const { lifecycle = {} } = config;
  const { log_level: logLevel = 'info', hook_timeout_ms: hookTimeoutMs = 30_000 } = lifecycle;
  const location = locationFrom(config);
  const parts: Parts = {};
  const timeZone = (): string => placeOf(location, parts.home?.home?.getLocation?.()).timeZone;
  const log = createLog(logLevel, tokenFrom(config), timeZone);
  const bus = await openBus(config, log);
  surviveStrayErrors(log);

  async function start(): Promise<void> {
    const project = new Project(log, hookTimeoutMs);
    const startApps = await project.prepare(config.apps.values());
    const { store, values, cannotStore } = (parts.storage = await openStorage(
      config,
      resolve(dirname(file)),
      log,
    ));
    parts.monitor = await watchBus(bus, config, log, {
      store,
      configFile: file,
      jobs: () => parts.host?.jobs() ?? [],
      apps: () => project.status(),
    });
    const { home, greeting } = (parts.home = await openHome(bus, config, log));
    if (greeting) log.info(greeting);
    const options = { home, store: values, ...location, log: log.write, hookTimeoutMs };
    const host = new Host(bus, options, {
      cannotStore,
      onEntityNamed: home && warnOfUnknownEntities(home, log),
    });
    parts.host = host;
    await startApps(host);
    if (watch) parts.stopWatching = await watchProject({ file, config, project, host, log });
    else if (config.apps.size > 0 && project.running.length === 0)
      throw new CommandError('No app could be loaded');
    if (config.apps.size === 0) log.warn(`${file} has no [apps.NAME] table`);
    // Only now, or the broker's events would be acknowledged with nobody listening.
    await bus.start().catch((error: unknown) => {
      throw new CommandError(`[transport] ${messageOf(error)}`, { cause: error });
    });
    log.info(`Running ${project.running.length} of ${config.apps.size} apps. Ctrl-C stops`);
  }

  const keepAlive = setInterval(noop, 2 ** 30);
  let end: (fault: unknown) => void = noop;
  const ended = new Promise<unknown>((resolve) => (end = resolve));
  const unlessCancelled = onInterrupts(
    () => end(undefined),
    () => internalsOf(bus).abortDrain(),
  );
  start().then(() => parts.home?.closed?.then((error) => end(new CommandError(messageOf(error)))), end);
  const fault = await ended;

  if (!fault) log.info('Draining. Press Ctrl-C again to cancel what is left');
  const closed = bus.shutdown({ timeoutMs: limitFrom(lifecycle.shutdown_timeout_ms) });
  await parts.stopWatching?.();
  const { drained, cancelled } = await closed;
  if (!drained) log.warn(`The drain did not finish, and ${cancelled} deliveries were cancelled`);
  // The home stays open until here, so that handlers and onShutdown can call services.
  const stopped = await unlessCancelled(parts.host?.stop());
  if (!stopped) log.warn("Gave up waiting for an app's onInitialize or onShutdown");
  await parts.home?.close?.();
  await parts.monitor?.close();
  await parts.storage?.store?.close();
  clearInterval(keepAlive);
  if (fault) throw fault;
  process.stdout.write(`${statsTable(bus.stats(), process.stdout.columns)}\n`);
  return drained && stopped ? 0 : 1;
}

async function openBus({ lifecycle = {}, transport }: Config, log: Log): Promise<Bus> {
  return createBus({
    maxConcurrentDispatches: lifecycle.max_concurrent_dispatches,
    maxBackgroundTasks: limitFrom(lifecycle.max_background_tasks),
    maxBacklog: limitFrom(lifecycle.max_backlog),
    handlerTimeoutMs: limitFrom(lifecycle.handler_timeout_ms),
    stallWarningMs: limitFrom(lifecycle.stall_warning_ms),
    ambientContext: lifecycle.ambient_context,
    transport: transport && (await transportFrom(transport)),
    onError(error, { listener, app = 'headgate', event }) {
      const values = [`'${listener}' failed on '${event.topic}':`, error];
      log.write({ level: 'error', app, time: Date.now(), values });
    },
    onWarning: ({ message }) => log.warn(message),
  });
}

/** With no `[monitor]` nothing is served, and each listener's policy and failures still reach the store. */
async function watchBus(
  bus: Bus,
  config: Config,
  log: Log,
  sources: Pick<ServerOptions, 'store' | 'jobs' | 'apps' | 'configFile'>,
): Promise<Parts['monitor']> {
  const options = { ...sources, onWarning: ({ message }: Error) => log.warn(message) };
  if (!config.monitor) return sources.store && createMonitor(bus, options);
  const monitor = await monitorFrom(bus, config.monitor, options);
  log.info(`The monitor is at ${monitor.url}`);
  return monitor;
}

function warnOfUnknownEntities(home: Home, log: Log): (mention: EntityMention) => void {
  const mentions = new EntityMentions();
  return (mention) => {
    if (!mentions.note(mention)) return;
    for (const warning of mentions.check(home.getStates().map(({ entityId }) => entityId))) log.warn(warning);
  };
}

/** One app's forgotten `await` or faulty timer must not take the smoke alarm down. Nor must a closed log. */
function surviveStrayErrors(log: Log): void {
  onStrayErrors(log.error);
  process.stdout.on('error', noop);
  process.stderr.on('error', noop);
}
