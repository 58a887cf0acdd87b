import { connectHomeAssistant, HomeAssistantError } from '../../adapters/home-assistant/index.js';
import { simulateHouse, type Home, type HomeFeatures } from '../../apps/index.js';
import type { Bus } from '../../bus/index.js';
import { formatCount } from '../counts.js';
import { CommandError } from '../errors.js';
import { formatServiceCall } from '../log-line.js';
import type { Config } from './config.js';
import type { Log } from './log.js';

export interface OpenHome {
  readonly home?: Home & Partial<Pick<HomeFeatures, 'getLocation'>>;
  /** For the log, once that has the home's time zone. */
  readonly greeting?: string;
  /** Resolves, with an error, if the home is gone for good. */
  readonly closed?: Promise<Error | undefined>;
  readonly close?: () => Promise<void>;
}

export function tokenFrom({ home_assistant: server }: Config): string | undefined {
  if (!server) return undefined;
  const { token_env: variable = 'HASS_TOKEN' } = server;
  const token = process.env[variable]?.trim();
  if (token) return token;
  throw new CommandError(
    `[home_assistant] needs a long-lived access token in the environment variable ${variable}`,
  );
}

/** The server, if there is one. Otherwise the simulated house, whose events must never reach a broker. */
export async function openHome(bus: Bus, config: Config, log: Log): Promise<OpenHome> {
  const server = config.home_assistant;
  if (!server) {
    if (config.transport) return {};
    return {
      greeting: 'There is no [home_assistant], so the apps run against a simulated house',
      home: simulateHouse(bus, { onCall: (call) => log.info(`Simulated call: ${formatServiceCall(call)}`) }),
    };
  }

  const home = await connectHomeAssistant(bus, {
    url: server.url,
    token: tokenFrom(config)!,
    callTimeoutMs: server.call_timeout_ms,
    heartbeatMs: server.heartbeat_ms,
    // After a power cut, this process is up long before the server is.
    waitForServer: server.wait_for_server ?? true,
  }).catch((error: unknown) => {
    throw error instanceof HomeAssistantError ? new CommandError(error.message) : error;
  });
  return {
    home,
    // A pasted address may have a sign-in code in its query.
    greeting: `Connected to Home Assistant at ${server.url.replace(/[?#].*/, '')}: ${formatCount(home.getStates().length)} entities`,
    closed: home.closed,
    async close() {
      await home.close();
      const { published, refused, merged, lost } = home.stats();
      log.info(
        `Home Assistant's events: ${published} published, ${refused} refused, ${merged} merged, ${lost} lost`,
      );
    },
  };
}
