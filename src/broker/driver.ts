import { isObject, type Rule } from '../support/check.js';

/** Loads an optional peer, or says how to install it. */
export function loadDriver(call: string, name: string, require: (name: string) => unknown): unknown {
  try {
    return require(name);
  } catch (error) {
    const { code, message } = error as { code?: string; message?: string };
    if (code !== 'MODULE_NOT_FOUND' || !message?.includes(`'${name}'`)) throw error;
    throw new Error(`${call} needs the package ${name}. Install it with: npm install ${name}`);
  }
}

/** For an option whose check is made elsewhere, because `checkOptions` would show its value. */
export const mayHoldPassword: Rule = ['', () => true];

export function checkDriverOptions(call: string, driver: unknown): void {
  if (!isObject(driver)) throw new TypeError(`${call}: driver must be an object`);
}

/** Checks a broker's URL without ever showing it, and finds its password as written and as meant. */
export function parseBrokerUrl(call: string, text: unknown, scheme: string): { url: URL; secrets: string[] } {
  const url = typeof text === 'string' && URL.canParse(text) ? new URL(text) : undefined;
  // An unescaped / ? or # in a password ends the host early, and would make part of the password public.
  const misread = url && (url.pathname + url.search + url.hash).includes('@');
  if (!url?.hostname || misread || ![`${scheme}:`, `${scheme}s:`].includes(url.protocol)) {
    throw new TypeError(
      `${call}: url must be like ${scheme}://user:password@host:port, or ${scheme}s:// for TLS, ` +
        'with special characters percent-encoded',
    );
  }
  try {
    return { url, secrets: [url.password, decodeURIComponent(url.password)] };
  } catch {
    throw new TypeError(`${call}: a % in the password of url must be written as %25`);
  }
}
