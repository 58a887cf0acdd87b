import { readFileSync } from 'node:fs';
import type { Redis } from 'ioredis';
import { it, type TestContext } from 'vitest';
import { busOn, lifeOfAGroup, uniqueName, until, type Server } from '../support.js';
import { transportFor } from '../transport-for.js';

const manual = readFileSync(new URL('../../../docs/reference/brokers/redis.md', import.meta.url), 'utf8');
/** The rules that the manual gives, after the user's name and password. */
const RULES = /ACL SETUSER \S+ on >\S+([^`]+)/.exec(manual)![1]!.trim().split(/\s+/);

export function rightsTests(server: Server, admin: () => Redis) {
  async function urlFor(name: string, ...changes: string[]) {
    const rules = RULES.map((rule) => rule.replace('headgate', name));
    await admin().call('ACL', 'SETUSER', name, 'on', '>secret', ...rules, ...changes);
    return server.url.replace('//', `//${name}:secret@`);
  }
  async function without(t: TestContext, ...commands: string[]) {
    const name = uniqueName();
    const url = await urlFor(name, ...commands.map((command) => `-${command}`));
    return busOn(t, transportFor(url, name, { group: name, redeliveryDelayMs: 10 }));
  }

  it('does everything with the rights that the manual lists', async (t) => {
    const name = uniqueName();
    await lifeOfAGroup(t, await urlFor(name), name);
  });

  it('does everything without EVALSHA, which the manual of 0.1 did not list', async (t) => {
    const name = uniqueName();
    await lifeOfAGroup(t, await urlFor(name, '-evalsha'), name);
  });

  it('without XTRIM, handles each event once and says what is missing', async (t) => {
    const { bus, events, warnings, acknowledged } = await without(t, 'xtrim');
    bus.on('n', () => until(() => warnings.length > 0));
    await bus.start();
    await bus.publish('n', 1);
    await acknowledged(1);
    await bus.shutdown();
    t.expect(events).toHaveLength(1);
    t.expect(warnings).toMatchObject([
      { code: 'not-permitted', message: t.expect.stringContaining('XTRIM') },
    ]);
  });

  const NEEDED =
    'TIME UNLINK XACK XADD XCLAIM XDEL XGROUP XLEN XPENDING XRANGE XREADGROUP ZADD ZCARD ZRANGE ZREM';
  it.for(NEEDED.split(' '))('without %s, refuses to start', async (command, t) => {
    const { bus, transport } = await without(t, command);
    await admin().xgroup('CREATE', transport.group!, transport.group!, '0', 'MKSTREAM');
    await t
      .expect(bus.start())
      .rejects.toMatchObject({ code: 'refused', message: t.expect.stringContaining(command) });
  });

  it('publishes with only EVAL and XADD, and says if it cannot store trim: false', async (t) => {
    const name = uniqueName();
    const url = await urlFor(name, '-@all', '+info', '+eval', '+xadd');
    const { bus, warnings } = busOn(t, transportFor(url, name, { trim: false }));
    await bus.publish('n', 1);
    t.expect(await admin().xlen(name)).toBe(1);
    t.expect(warnings).toMatchObject([{ code: 'not-permitted', message: t.expect.stringContaining('ZREM') }]);
  });
}
