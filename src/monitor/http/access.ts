import { createHash, createHmac, timingSafeEqual } from 'node:crypto';
import { BlockList, isIP } from 'node:net';
import type { Context, MiddlewareHandler } from 'hono';
import { deleteCookie, getCookie, setCookie } from 'hono/cookie';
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

const digest = (text: string): Buffer => createHash('sha256').update(text).digest();
const same = (given: string | undefined, secret: string): boolean =>
  given !== undefined && timingSafeEqual(digest(given), digest(secret));

/** Cookies take no notice of ports, so two monitors on one host need two names. */
const cookieName = (c: Context): string => `headgate_${new URL(c.req.url).port}`;

/**
 * Requires the token as a bearer. An EventSource cannot send a header, so the page posts the token to
 * `api/session` once, and is given a cookie that stands for it. A DELETE there signs out.
 */
export function requireToken(token: string): MiddlewareHandler {
  const session = createHmac('sha256', token).update('headgate monitor session').digest('base64url');
  return async (c, next) => {
    const bearer = /^Bearer +(.+)$/i.exec(c.req.header('Authorization') ?? '')?.[1];
    if (!same(bearer, token) && !same(getCookie(c, cookieName(c)), session)) {
      c.header('WWW-Authenticate', 'Bearer realm="headgate"');
      return c.json({ error: "Send the monitor's token, as 'Authorization: Bearer <token>'" }, 401);
    }
    const change = c.req.path.endsWith('/api/session') && c.req.method;
    if (change !== 'POST' && change !== 'DELETE') return next();
    const secure = c.req.header('Origin')?.startsWith('https:');
    // With no path, the browser keeps it to the `api` folder, wherever a proxy has put that.
    const cookie = { httpOnly: true, sameSite: 'Strict', secure, path: undefined } as const;
    if (change === 'POST') setCookie(c, cookieName(c), session, cookie);
    else deleteCookie(c, cookieName(c), cookie);
    return c.body(null, 204);
  };
}
