import { dirname, resolve } from 'node:path';
import { noop } from 'rxjs';
import { Host } from '../../apps/host.js';
import { createBus, type Bus } from '../../bus/index.js';
import { internalsOf } from '../../bus/internals.js';
import { messageOf } from '../../support/message-of.js';
import { CommandError } from '../errors.js';
import { onInterrupts } from '../interrupts.js';
import { monitorFrom } from '../monitor-config.js';
import { statsTable } from '../stats-table.js';
import { onStrayErrors } from '../stray-errors.js';
import { transportFrom } from '../transport-config.js';
import { limitFrom, readConfig, type Config } from './config.js';
import { openHome, tokenFrom, type OpenHome } from './home.js';
import { createLog, type Log } from './log.js';
import { Project } from './project.js';
import { watchProject } from './watch.js';

/** What has been started so far, and so has to be stopped. */
interface Parts {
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
  const log = createLog(logLevel, tokenFrom(config));
  const bus = await openBus(config, log);
  const parts: Parts = {};
  surviveStrayErrors(log);

  async function start(): Promise<void> {
    const project = new Project(log, hookTimeoutMs);
    const startApps = await project.prepare(config.apps.values());
    if (config.monitor) {
      const monitor = await monitorFrom(bus, config.monitor, resolve(dirname(file)), ({ message }) =>
        log.warn(message),
      );
      parts.monitor = monitor;
      log.info(`The monitor is at ${monitor.url}`);
    }
    const { home } = (parts.home = await openHome(bus, config, log));
    const host = new Host(bus, { home, log: log.write, hookTimeoutMs });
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

/** One app's forgotten `await` or faulty timer must not take the smoke alarm down. Nor must a closed log. */
function surviveStrayErrors(log: Log): void {
  onStrayErrors(log.error);
  process.stdout.on('error', noop);
  process.stderr.on('error', noop);
}
