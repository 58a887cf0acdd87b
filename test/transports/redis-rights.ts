import { readFileSync } from 'node:fs';
import type { Redis } from 'ioredis';
import { it, type TestContext } from 'vitest';
import { busOn, lifeOfAGroup, uniqueName, until, type Server } from './support.js';
import { transportFor } from './transport-for.js';

const manual = readFileSync(new URL('../../docs/reference/brokers.md', import.meta.url), 'utf8');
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
    return busOn(t, transportFor(url, name, { group: name, claimIdleMs: 400, redeliveryDelayMs: 10 }));
  }

  it('does everything with the rights that the manual lists', async (t) => {
    const name = uniqueName();
    await lifeOfAGroup(t, await urlFor(name), name);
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

  it.for(['XACK', 'XCLAIM', 'XPENDING', 'XRANGE', 'XREADGROUP'])(
    'without %s, refuses to start',
    async (command, t) => {
      const { bus } = await without(t, command);
      await t
        .expect(bus.start())
        .rejects.toMatchObject({ code: 'refused', message: t.expect.stringContaining(command) });
    },
  );

  it.for(['zadd', 'hincrby'])('without %s, spends the pause in the process', async (command, t) => {
    const { bus, warnings, acknowledged } = await without(t, command);
    let runs = 0;
    bus.on('n', () => ++runs === 1 && Promise.reject(new Error('not yet')));
    await bus.start();
    await bus.publish('n', 1);
    await acknowledged(1);
    t.expect([runs, ...warnings.map(({ code }) => code)]).toEqual([2, 'pause-in-process']);
  });
}
