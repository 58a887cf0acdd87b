import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { findProgram, freePort, launch } from './process.js';

/** Debian's program on the PATH is a wrapper that runs the system's node, so its own script takes its place. */
function findServer() {
  const onPath = findProgram('rabbitmq-server');
  if (onPath && !/^(\/usr)?\/sbin\//.test(onPath)) return onPath;
  return findProgram('rabbitmq-server', ['/usr/lib/rabbitmq/bin']) ?? onPath;
}

export const rabbitmqIsInstalled = () => findServer() !== undefined && findProgram('epmd') !== undefined;

export interface Definitions {
  /** By name, which is also the password: the pattern of what the user may configure, write and read. */
  users?: Record<string, string | { configure: string; write: string; read: string }>;
  /** By the pattern of the queues that each applies to. */
  policies?: Record<string, object>;
}

function definitionsFile({ users, policies = {} }: Definitions) {
  const rights = Object.entries({ guest: '.*', ...users });
  return JSON.stringify({
    vhosts: [{ name: '/' }],
    users: rights.map(([name]) => ({ name, password: name, tags: [] })),
    permissions: rights.map(([user, may]) => ({
      user,
      vhost: '/',
      ...(typeof may === 'string' ? { configure: may, write: may, read: may } : may),
    })),
    policies: Object.entries(policies).map(([pattern, definition], index) => ({
      vhost: '/',
      name: `policy-${index}`,
      'apply-to': 'queues',
      priority: 0,
      pattern,
      definition,
    })),
  });
}

/** A throwaway RabbitMQ on loopback, with a port mapper of its own. */
export async function startRabbitmq(definitions: Definitions = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'headgate-rabbitmq-'));
  const [port, mapperPort, clusterPort] = [await freePort(), await freePort(), await freePort()];
  const file = (name: string, text: string) => {
    writeFileSync(join(folder, name), text);
    return join(folder, name);
  };
  const env = {
    PATH: process.env.PATH,
    LANG: 'C.UTF-8',
    HOME: folder,
    RABBITMQ_NODENAME: `headgate${port}@localhost`,
    RABBITMQ_MNESIA_BASE: join(folder, 'db'),
    RABBITMQ_LOG_BASE: join(folder, 'log'),
    RABBITMQ_LOGS: '-',
    RABBITMQ_CONFIG_FILE: file(
      'rabbitmq.conf',
      `listeners.tcp.1 = 127.0.0.1:${port}\ndistribution.listener.interface = 127.0.0.1\nmax_message_size = 2000000\n` +
        `load_definitions = ${file('definitions.json', definitionsFile(definitions))}\n`,
    ),
    RABBITMQ_CONF_ENV_FILE: file('env.conf', ''),
    RABBITMQ_ENABLED_PLUGINS_FILE: file('plugins', '[].'),
    RABBITMQ_DIST_PORT: `${clusterPort}`,
    ERL_EPMD_PORT: `${mapperPort}`,
    ERL_EPMD_ADDRESS: '127.0.0.1',
    RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS:
      '-kernel inet_dist_use_interface {127,0,0,1} -start_epmd false +sbwt none +sbwtdcpu none +sbwtdio none',
  };
  const mapper = await launch('epmd', ['-address', '127.0.0.1', '-port', `${mapperPort}`]);
  const start = () => launch(findServer()!, [], /Server startup complete/, { env, cwd: folder });
  let server = await start();
  return {
    url: `amqp://guest:guest@127.0.0.1:${port}`,
    async evaluate(expressions: string) {
      await promisify(execFile)(join(dirname(findServer()!), 'rabbitmqctl'), ['eval', expressions], {
        env: { ...env, RABBITMQ_CTL_ERL_ARGS: env.RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS },
      });
    },
    async restart() {
      await server.kill();
      server = await start();
    },
    async stop() {
      await server.kill();
      await mapper.kill();
      rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}
