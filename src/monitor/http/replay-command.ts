import { resolve } from 'node:path';
import type { BrokerTransport } from '../../broker/index.js';

/** The brokers that the command line can reach. */
const SYSTEMS = ['redis', 'rabbitmq', 'kafka'];

/** The shell stops at this if the variable is empty. The command would turn to the folder's headgate.toml. */
const URL_FLAG = '--url "${HEADGATE_URL:?}"';

/** A flag for a POSIX shell. Its value stays one word of text, and is never taken for another flag. */
function flag(name: string, value: string): string {
  if (/^[\w/][\w./:@-]*$/.test(value)) return `--${name} ${value}`;
  return `--${name}='${value.replaceAll("'", String.raw`'\''`)}'`;
}

/** A replay in code, for what the command line cannot reach. */
export const replayCall = (owner: 'transport' | 'outbox', letterId?: string): string =>
  `await ${owner}.deadLetters.replay(${letterId ? `{ ids: [${JSON.stringify(letterId)}] }` : ''})`;

/**
 * What replays one dead letter, or all. It means the same broker in whichever folder it is run. It leaves out the
 * broker's URL, which may hold a password.
 */
export function replayCommand(
  { destination, group = '' }: BrokerTransport,
  configFile: string | undefined,
  letterId?: string,
): string {
  const command = (...source: string[]): string =>
    ['npx headgate dead-letters replay', ...source, ...(letterId ? [flag('id', letterId)] : [])].join(' ');
  if (configFile !== undefined) return command(flag('config', resolve(configFile)));
  if (destination && SYSTEMS.includes(destination.system)) {
    return command(URL_FLAG, flag('group', group), flag('name', destination.name));
  }
  return replayCall('transport', letterId);
}
