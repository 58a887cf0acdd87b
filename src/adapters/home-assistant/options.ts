import { aBoolean, checkOptions, isObject, milliseconds, withMethod } from '../../support/check.js';

export interface HomeAssistantOptions {
  /** The address that a browser would open, such as `http://homeassistant.local:8123`. */
  url: string;
  /** A long-lived access token. It appears in no error and no warning. */
  token: string;
  /** How long a service call may take, any wait for the connection included. The default is 30 s. */
  callTimeoutMs?: number | undefined;
  /** How often to ping. A server that has not answered by the next ping is gone. The default is 30 s. */
  heartbeatMs?: number | undefined;
  /** Keeps trying if the first connection fails, instead of rejecting. A bad token always rejects. */
  waitForServer?: boolean | undefined;
  /** Aborting it closes the connection, or gives up the wait for one. */
  signal?: AbortSignal | undefined;
}

export type Settings = Required<Omit<HomeAssistantOptions, 'signal'>>;

export const ADDRESS_RULE = 'an http, https, ws or wss address without a user name';

/**
 * Where the path of a page of Home Assistant begins. What comes before it may be a proxy's prefix. A
 * dashboard with a name of the user's own can be told from such a prefix only by the number of its view.
 */
const PAGE =
  /\/((lovelace|dashboard)(-[^/]+)?|home\/overview|config|developer-tools|history|logbook|map|energy|calendar|todo|media-browser|profile|hassio|hacs|auth|[^/]+-[^/]+(?=\/\d+$))(\/.*)?$/;

/** The websocket's address, or nothing if `address` breaks `ADDRESS_RULE`. */
export function socketUrl(address: unknown): string | undefined {
  if (typeof address !== 'string' || !URL.canParse(address)) return undefined;
  const { protocol, host, pathname, username, password } = new URL(address);
  if (!/^(http|ws)s?:$/.test(protocol) || username || password) return undefined;
  const given = pathname.replace(/\/+$/, '');
  const path = given.endsWith('/websocket') ? given : `${given.replace(PAGE, '')}/api/websocket`;
  return `${protocol.replace('http', 'ws')}//${host}${path}`;
}

/** The address of the REST API that belongs to a websocket's. */
export const restUrl = (socket: string): string =>
  socket.replace(/^ws/, 'http').replace(/(\/api)?\/websocket$/, '/api');

export function settingsFrom(options: HomeAssistantOptions): Settings {
  const call = 'connectHomeAssistant';
  // These two are checked apart, because the usual message shows the value, which could be the token.
  const url = isObject(options) ? socketUrl(options.url) : undefined;
  if (!url) throw new TypeError(`${call}: url must be ${ADDRESS_RULE}`);
  const token = typeof options.token === 'string' ? options.token.trim() : '';
  if (!token) throw new TypeError(`${call}: token must be a non-empty string`);
  checkOptions(call, options, {
    url: ['', () => true],
    token: ['', () => true],
    callTimeoutMs: milliseconds(1),
    heartbeatMs: milliseconds(1),
    waitForServer: aBoolean,
    signal: withMethod('an AbortSignal', 'addEventListener'),
  });
  const { callTimeoutMs = 30_000, heartbeatMs = 30_000, waitForServer = false } = options;
  return { url, token, callTimeoutMs, heartbeatMs, waitForServer };
}
