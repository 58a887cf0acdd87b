import { BlockList, isIP } from 'node:net';
import type { MiddlewareHandler } from 'hono';
import type { MonitorOptions } from '../options.js';

const loopback = new BlockList();
loopback.addSubnet('127.0.0.0', 8);
loopback.addAddress('::1', 'ipv6');

export const withoutBrackets = (host: string): string => host.replace(/^\[(.*)\]$/, '$1');

export function isLoopback(host: string): boolean {
  const version = isIP(host);
  return version ? loopback.check(host, version === 6 ? 'ipv6' : 'ipv4') : host.toLowerCase() === 'localhost';
}

/**
 * Refuses a Host that is not ours. A web page can point a name of its own at this address, and would then
 * be allowed to read the answers. It cannot do that with an IP address.
 */
export function checkHost({ token, allowedHosts = [] }: MonitorOptions): MiddlewareHandler {
  const allowed = new Set(allowedHosts.map((name) => withoutBrackets(name).toLowerCase()));
  return async (c, next) => {
    const header = c.req.header('Host') ?? new URL(c.req.url).host;
    const host = withoutBrackets(header.replace(/:\d+$/, '')).toLowerCase();
    if (isLoopback(host) || allowed.has(host) || (token !== undefined && isIP(host))) return next();
    const error = `The monitor does not answer to the host '${host}'. Add it to allowedHosts (allowed_hosts in headgate.toml)`;
    return c.json({ error }, 403);
  };
}
