import { BehaviorSubject } from 'rxjs';
import { describe, it, vi } from 'vitest';
import { latch } from '../../support/core.js';
import { freePort } from '../servers/process.js';
import type { Definitions } from '../servers/rabbitmq.js';
import { admin } from './admin.js';
import { busOn, lifeOfAGroup, PATIENCE_MS, proxyTo, uniqueName, until, type Server } from '../support.js';
import { transportFor } from '../transport-for.js';

/** What an operator may have set up. Each test names its exchange so that one of these applies. */
export const definitions: Definitions = {
  users: {
    // As the manual gives them.
    scoped: '^headgate.*',
    // The exchange and the group's queue, and no more.
    modest: '^narrow(\\.direct|:g)?$',
    publisher: { configure: '^headgate-open$', write: '^headgate-open$', read: '^$' },
  },
  policies: {
    '^limited-': { 'delivery-limit': 3 },
    '^expiring-': { expires: 3000 },
    ':full$': { 'max-length': 1, overflow: 'reject-publish' },
  },
};

const range = (length: number) => Array.from({ length }, (_, n) => n);

export function policyTests(server: Server) {
  const as = (user: string) => server.url.replace('guest:guest', `${user}:${user}`);

  describe('under policies and narrow rights', { concurrent: true }, () => {
    it('does everything with the rights that the manual lists', (t) =>
      lifeOfAGroup(t, as('scoped'), `headgate-${uniqueName()}`));

    it('refuses to start without the rights for lanes, and says which are needed', async (t) => {
      const { bus } = busOn(t, transportFor(as('modest'), 'narrow', { group: 'g' }));
      bus.on('n', () => {});
      const error = await bus.start().catch((error) => error);
      t.expect({ code: error.code, message: error.message }).toEqual({
        code: 'refused',
        message: t.expect.stringMatching(/'narrow\.\S+:g'.* configure, write and read on all names/),
      });
    });

    it('publishes with rights to the exchange alone', async (t) => {
      const consumer = busOn(t, transportFor(server.url, 'headgate-open', { group: 'g' }));
      await consumer.bus.start();
      await busOn(t, transportFor(as('publisher'), 'headgate-open')).bus.publish('n', 1);
      await consumer.acknowledged(1);
    });

    it("under an expires policy, keeps waiting retries and an absent listener's lane", async (t) => {
      const name = `expiring-${uniqueName()}`;
      const options = {
        group: 'g',
        redeliveryDelayMs: 1000,
        maxRedeliveryDelayMs: 1000,
        maxDeliveries: 1000,
      };
      const [old, added, back] = range(3).map(() => busOn(t, transportFor(server.url, name, options)));
      const [retried, waited]: [number[], number[]] = [[], []];
      let isMended = false;
      old!.bus.on('n', ({ data }) => (isMended ? retried.push(data) : Promise.reject(new Error('no'))), {
        name: 'failing',
      });
      for (const { bus } of [added!, back!]) bus.on('n', ({ data }) => waited.push(data), { name: 'absent' });
      await Promise.all([old!.bus.start(), added!.bus.start()]);
      await added!.bus.shutdown();
      for (const n of range(16)) await old!.bus.publish('n', n);
      await until(() => old!.transport.stats().postponed >= 16);

      // A queue that is younger than all of the group's shows when the policy has had its chance.
      const canary = `${name}.canary`;
      await admin(server, (channel) =>
        channel.assertQueue(canary, { arguments: { 'x-queue-type': 'quorum' } }),
      );
      const isGone = () => admin(server, (channel) => channel.checkQueue(canary)).then(() => false, Boolean);
      await vi.waitUntil(isGone, { timeout: PATIENCE_MS, interval: 500 });
      isMended = true;
      await back!.bus.start();
      await until(() => retried.length >= 16 && waited.length >= 16);
      t.expect([retried.toSorted((a, b) => a - b), waited]).toEqual([range(16), range(16)]);
    });

    it('while its queue and a lane are full, runs a retry on time and shows it in the depth', async (t) => {
      const options = {
        group: 'full',
        prefetch: 1,
        redeliveryDelayMs: 50,
        maxRedeliveryDelayMs: 50,
        maxDeliveries: 1e4,
      };
      const { bus, transport, warnings } = busOn(t, transportFor(server.url, uniqueName(), options));
      const isPaused = new BehaviorSubject(true);
      const handled = new Set<number>();
      let tries = 0;
      bus.on('retried', () => ++tries && isPaused.value && Promise.reject(new Error('no')), {
        name: 'failing',
      });
      bus.on('n', ({ data }) => handled.add(data), { name: 'paused', pauseWhile: isPaused });
      await bus.start();
      await bus.publish('retried', 0);
      let accepted = 0;
      await until(async () => {
        const isRefused = await bus.publish('n', accepted).then(() => !++accepted, Boolean);
        return isRefused && warnings.some(({ code }) => code === 'queue-full');
      });
      const before = tries;
      await until(() => tries >= before + 3);
      const { listeners } = await transport.depth();
      t.expect(listeners).toContainEqual(t.expect.objectContaining({ name: 'failing', retrying: 1 }));
      isPaused.next(false);
      await until(() => range(accepted).every((n) => handled.has(n)));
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
      const { bus, transport, acknowledged } = busOn(
        t,
        transportFor(proxy.url, `limited-${uniqueName()}`, { group: 'g' }),
      );
      const end = latch();
      bus.on('n', () => end.opened);
      await bus.start();
      await bus.publish('n', 1);
      for (let deliveries = 1; deliveries <= 5; deliveries++) {
        await until(() => transport.stats().received >= deliveries);
        proxy.cut();
      }
      await until(() => transport.stats().received >= 6);
      end.open();
      await acknowledged(1);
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
}
