import { createHash, randomBytes, timingSafeEqual } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import type { Context } from 'hono';
import { deleteCookie, getCookie, setCookie } from 'hono/cookie';

/** Past this many, a sign-in ends the oldest session. */
const MAX_SESSIONS = 1000;

const digest = (text: string): Buffer => createHash('sha256').update(text).digest();

/** Cookies take no notice of ports, so two monitors on one host need two names. */
const cookieName = (c: Context): string => `headgate_${new URL(c.req.url).port}`;

/** With no path, the browser keeps the cookie to the `api` folder, wherever a proxy has put that. */
const cookieOptions = (c: Context): Parameters<typeof setCookie>[3] => ({
  httpOnly: true,
  sameSite: 'Strict',
  secure: c.req.header('Origin')?.startsWith('https:'),
  path: undefined,
});

/**
 * Knows who has the token. A program sends it as a bearer. An EventSource cannot send a header, so the page sends it
 * once, and is given a cookie for a session. Sessions are in memory, so no restart brings back one that has ended.
 */
export class Sessions {
  readonly #token: Buffer;
  /** By the digest of the cookie, oldest first. */
  readonly #open = new Map<string, AbortController>();

  constructor(token: string) {
    this.#token = digest(token);
  }

  admits(c: Context): boolean {
    const bearer = /^Bearer +(.+)$/i.exec(c.req.header('Authorization') ?? '')?.[1];
    return (bearer !== undefined && timingSafeEqual(digest(bearer), this.#token)) || this.#open.has(idIn(c));
  }

  /** Aborts when the request's session ends. A request with only a bearer has none. */
  endOf(c: Context): AbortSignal | undefined {
    return this.#open.get(idIn(c))?.signal;
  }

  /** A browser's windows share their cookies, so they share one session too. */
  signIn(c: Context): void {
    if (this.#open.has(idIn(c))) return;
    if (this.#open.size >= MAX_SESSIONS) this.#end(this.#open.keys().next().value!);
    const cookie = randomBytes(32).toString('base64url');
    const session = new AbortController();
    // Each of its windows listens, and there may be more than the ten at which Node warns of a leak.
    setMaxListeners(0, session.signal);
    this.#open.set(idOf(cookie), session);
    setCookie(c, cookieName(c), cookie, cookieOptions(c));
  }

  signOut(c: Context): void {
    this.#end(idIn(c));
    deleteCookie(c, cookieName(c), cookieOptions(c));
  }

  #end(id: string): void {
    this.#open.get(id)?.abort();
    this.#open.delete(id);
  }
}

const idOf = (cookie: string): string => digest(cookie).toString('base64');
const idIn = (c: Context): string => idOf(getCookie(c, cookieName(c)) ?? '');
