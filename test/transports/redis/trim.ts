import type { Redis } from 'ioredis';
import { it, type TestContext } from 'vitest';
import { latch, never } from '../../support/core.js';
import { busOn, proxyTo, uniqueName, until, type Server } from '../support.js';
import { transportFor } from '../transport-for.js';

export function trimTests(server: Server, admin: () => Redis) {
  /** Publishes and handles one event. A member trims as it leaves, so this resolves to what is kept. */
  async function visit(t: TestContext, name: string, options: object) {
    const { bus, acknowledged } = busOn(t, transportFor(server.url, name, { group: name, ...options }));
    await bus.start();
    await bus.publish('n', 1);
    await acknowledged(1);
    await bus.shutdown();
    return admin().xlen(name);
  }

  it('keeps the history once a process has said trim: false, until one says trim: true', async (t) => {
    const name = uniqueName();
    t.expect(await visit(t, name, {})).toBe(0);
    t.expect(await visit(t, name, { trim: false })).toBe(1);
    t.expect(await visit(t, name, {})).toBe(2);
    t.expect(await visit(t, name, { trim: true })).toBe(0);
    t.expect(await visit(t, name, {})).toBe(0);
  });

  it('keeps the history for a process that only publishes', async (t) => {
    const name = uniqueName();
    const { bus } = busOn(t, transportFor(server.url, name, { trim: false }));
    await bus.publish('n', 1);
    await visit(t, name, {});
    t.expect(await admin().xlen(name)).toBe(2);
  });

  it('does not let a process with trim: true overrule a later one by reconnecting', async (t) => {
    const name = uniqueName();
    const proxy = await proxyTo(t, server.url);
    const { bus, states } = busOn(t, transportFor(proxy.url, name, { group: name, trim: true }));
    await bus.start();
    await busOn(t, transportFor(server.url, name, { trim: false })).bus.publish('n', 1);
    proxy.cut();
    await until(() => states.includes('reconnecting') && states.at(-1) === 'connected');
    await bus.publish('n', 2);
    await until(
      async () => (await transportFor(server.url, name, { group: name }).depth()).oldestAgeMs === undefined,
    );
    await bus.shutdown();
    t.expect(await admin().xlen(name)).toBeGreaterThanOrEqual(2);
  });

  it('trims only what every group has acknowledged, and goes on once an absent one is deleted', async (t) => {
    const name = uniqueName();
    const member = (group: string, more = {}) => busOn(t, transportFor(server.url, name, { group, ...more }));
    const [quick, slow] = [member('quick'), member('slow')];
    const third = latch();
    slow.bus.on('n', ({ data }) => data === 3 && third.opened);
    const absent = transportFor(server.url, name, { group: 'absent' });
    await absent.declareGroup();
    await Promise.all([quick.bus.start(), slow.bus.start()]);
    await Promise.all(Array.from({ length: 10 }, (_, n) => quick.bus.publish('n', n)));
    await Promise.all([quick.acknowledged(10), slow.acknowledged(9)]);
    await quick.bus.shutdown();
    t.expect(await admin().xlen(name)).toBe(10);

    await absent.deleteGroup();
    await until(async () => (await admin().xlen(name)) < 10);
    t.expect(await admin().xlen(name)).toBe(7);
    third.open();
    await until(async () => (await admin().xlen(name)) === 0);
  });
  it('reports a pending entry that someone else trimmed, and goes on', async (t) => {
    const name = uniqueName();
    await busOn(t, transportFor(server.url, name)).bus.publish('trimmed', 1);
    await admin().xgroup('CREATE', name, name, '0');
    await admin().xreadgroup('GROUP', name, 'crashed', 'STREAMS', name, '>');
    const id = (await admin().xrange(name, '-', '+'))[0]![0];
    await admin().xtrim(name, 'MAXLEN', 0);

    const member = busOn(t, transportFor(server.url, name, { group: name }));
    await member.bus.start();
    await until(() => member.warnings.length > 0);
    await member.bus.publish('next', 2);
    await member.acknowledged(1);
    t.expect(member.warnings).toMatchObject([
      { code: 'lost', message: t.expect.stringContaining(`1 (${id})`) },
    ]);
    t.expect(member.events).toMatchObject([{ topic: 'next' }]);
    t.expect((await admin().xpending(name, name))[0]).toBe(0);
  });
  it('reports the loss of an entry that was trimmed while a handler had it and never finished', async (t) => {
    const name = uniqueName();
    const { bus, events, warnings } = busOn(t, transportFor(server.url, name, { group: name }));
    bus.on('*', never);
    await bus.start();
    await bus.publish('job', 1);
    await until(() => events.length === 1);
    await admin().xtrim(name, 'MAXLEN', 0);
    await bus.shutdown({ timeoutMs: 0 });
    t.expect(warnings).toMatchObject([{ code: 'lost' }]);
  });
}
