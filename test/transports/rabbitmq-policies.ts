import { describe, it } from 'vitest';
import { latch } from '../support/core.js';
import { freePort } from './servers/process.js';
import type { Definitions } from './servers/rabbitmq.js';
import { busOn, lifeOfAGroup, proxyTo, uniqueName, until, type Server } from './support.js';
import { transportFor } from './transport-for.js';

/** What an operator may have set up. Each test names its exchange so that one of these applies. */
export const definitions: Definitions = {
  users: {
    // As the manual gives them.
    scoped: '^headgate.*',
    // The least that version 0.1 could do with.
    narrow: '^(narrow|narrow:g|narrow\\.dead-letters:g|amq\\.default)$',
  },
  policies: {
    '^limited-': { 'delivery-limit': 3 },
    ':full$': { 'max-length': 1, overflow: 'reject-publish' },
  },
};

export function policyTests(server: Server) {
  const as = (user: string) => server.url.replace('guest:guest', `${user}:${user}`);

  describe('under policies and narrow rights', { concurrent: true }, () => {
    it('does everything with the rights that the manual lists', (t) =>
      lifeOfAGroup(t, as('scoped'), `headgate-${uniqueName()}`));

    it('with only the rights of version 0.1, pauses in the process and keeps its dead letters', async (t) => {
      const options = { group: 'g', maxDeliveries: 2, redeliveryDelayMs: 10 };
      const { bus, transport, warnings, acknowledged } = busOn(
        t,
        transportFor(as('narrow'), 'narrow', options),
      );
      bus.on('n', () => Promise.reject(new Error('no')));
      await bus.start();
      await bus.publish('n', 1);
      await acknowledged(1);
      t.expect(warnings.map(({ code }) => code)).toEqual(['pause-in-process', 'dead-letter']);
      t.expect(await transport.deadLetters.list()).toMatchObject([{ attempts: 2 }]);
      t.expect(await transport.deadLetters.replay()).toHaveLength(1);
    });

    it('under a delivery limit, gives a failing event all its attempts', async (t) => {
      const options = { group: 'g', maxDeliveries: 6, redeliveryDelayMs: 1 };
      const { bus, transport } = busOn(t, transportFor(server.url, `limited-${uniqueName()}`, options));
      bus.on('n', () => Promise.reject(new Error('no')));
      await bus.start();
      await bus.publish('n', 1);
      await until(() => transport.stats().deadLettered === 1);
      t.expect(await transport.deadLetters.list()).toMatchObject([{ attempts: 6 }]);
    });

    it('under a delivery limit, keeps dead letters and their order however often they are listed', async (t) => {
      const options = { group: 'g', maxDeliveries: 1 };
      const { bus, transport, acknowledged } = busOn(
        t,
        transportFor(server.url, `limited-${uniqueName()}`, options),
      );
      bus.on('n', () => Promise.reject(new Error('no')));
      await bus.start();
      await Promise.all(Array.from({ length: 130 }, (_, n) => bus.publish('n', n)));
      await acknowledged(130);
      const list = async (page = {}) =>
        (await transport.deadLetters.list(page)).map(({ event }) => event!.data);
      const all = await list();
      t.expect(all).toHaveLength(130);
      const pages = await Promise.all([0, 1, 2, 3, 4].map((offset) => list({ offset, limit: 1 })));
      t.expect(pages.flat()).toEqual(all.slice(0, 5));
      t.expect(await list()).toEqual(all);
    });

    it('under a delivery limit, keeps an event through many cut connections', async (t) => {
      const proxy = await proxyTo(t, server.url);
      const { bus, events } = busOn(t, transportFor(proxy.url, `limited-${uniqueName()}`, { group: 'g' }));
      let end = latch();
      bus.on('n', () => (end = latch()).opened);
      await bus.start();
      await bus.publish('n', 1);
      for (let runs = 1; runs <= 5; runs++) {
        await until(() => events.length >= runs && bus.stats().inFlight > 0);
        proxy.cut();
        end.open();
      }
      await until(() => events.length >= 6);
    });

    it("while one group's queue is full, runs an event at most twice in the others", async (t) => {
      const name = uniqueName();
      const [full, other] = ['full', 'other'].map((group) =>
        busOn(t, transportFor(server.url, name, { group })),
      );
      await Promise.all([full!.transport.declareGroup(), other!.bus.start()]);
      await until(() => other!.bus.publish('filler', 0).then(() => false, Boolean));
      await t.expect(other!.bus.publish('filler', 0)).rejects.toThrow('as one does that is full');

      await other!.bus.publish('late', 1, { background: true });
      await until(() => other!.transport.stats().received >= other!.events.length + 3);
      const runs = ({ events }: { events: { topic: string }[] }) =>
        events.filter(({ topic }) => topic === 'late').length;
      t.expect(runs(other!)).toBe(1);
      // The outbox's relay repeats an awaited publish in this way.
      for (let tries = 0; tries < 3; tries++)
        await t.expect(other!.bus.publish('again', 1, { id: 'same' })).rejects.toThrow('is full');
      await other!.bus.publish('last', 1).catch(() => {});
      await until(() => other!.events.at(-1)?.topic === 'last');
      t.expect(other!.events.filter(({ topic }) => topic === 'again')).toHaveLength(1);
      await full!.bus.start();
      await other!.bus.idle();
      await until(() => runs(full!) === 1 && runs(other!) === 2);
    });

    it('takes the first node of a list that answers, and moves on when that one goes', async (t) => {
      const [first, second] = [await proxyTo(t, server.url), await proxyTo(t, server.url)];
      const nobody = server.url.replace(/\d+$/, `${await freePort()}`);
      const name = uniqueName();
      const options = { group: name, url: [nobody, first.url, second.url] };
      const { bus, warnings, acknowledged } = busOn(t, transportFor(server.url, name, options));
      await bus.start();
      first.fail();
      await bus.publish('n', 1);
      await acknowledged(1);
      t.expect(warnings.map(({ code }) => code)).toEqual(['disconnected']);
    });
  });

  it('goes on after consumer_timeout has passed behind a long line', async (t) => {
    const settings = (timeoutMs: number, tickMs: number) =>
      server.evaluate!(
        `application:set_env(rabbit, consumer_timeout, ${timeoutMs}), application:set_env(rabbit, channel_tick_interval, ${tickMs}).`,
      );
    await settings(1000, 200);
    t.onTestFinished(() => settings(1_800_000, 60_000));
    const name = uniqueName();
    const { bus, transport, warnings } = busOn(t, transportFor(server.url, name, { group: name }));
    const handled = new Set<number>();
    bus.on('n', ({ data }, ctx) => ctx.sleep(100).then(() => handled.add(data)), { mode: 'queued' });
    await transport.declareGroup();
    await Promise.all(Array.from({ length: 25 }, (_, n) => bus.publish('n', n)));
    await bus.start();
    await until(async () => {
      const isEmpty =
        transport.stats().unacknowledged === 0 && (await transport.depth().catch(() => {}))?.waiting === 0;
      return handled.size === 25 && isEmpty;
    });
    t.expect(warnings[0]).toMatchObject({
      code: 'disconnected',
      message: t.expect.stringContaining('timed out'),
    });
  });
}
