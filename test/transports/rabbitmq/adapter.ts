import * as amqp from 'amqplib';
import { describe, it, type TestContext } from 'vitest';
import { connect } from '../../../src/adapters/rabbitmq/connection.js';
import type { GroupState, IncomingMessage } from '../../../src/broker/adapter.js';
import { admin } from './admin.js';
import { uniqueName, until, type Server } from '../support.js';

const range = (from: number, to: number) => Array.from({ length: to - from }, (_, n) => from + n);
const numberOf = ({ body }: IncomingMessage) => Number(Buffer.from(body).toString());
const ascending = (numbers: number[]) => numbers.toSorted((a, b) => a - b);

/** The adapter without the layer above it, so that a test decides what is taken, acknowledged and cut off. */
function adapterOn(t: TestContext, server: Server, exchange = uniqueName(), group = 'g') {
  const losses: unknown[] = [];
  t.onTestFinished(() => t.expect(losses).toEqual([]));

  async function open({ maxHoldMs = 300_000 } = {}) {
    const life = new AbortController();
    const warnings: string[] = [];
    t.onTestFinished(() => life.abort());
    const connection = await connect(
      { amqp, urls: [server.url], driver: {}, exchange, maxHoldMs, learned: { maxBytes: Infinity } },
      {
        signal: life.signal,
        lost: (error) => life.signal.aborted || losses.push(error),
        warn: (code) => warnings.push(code),
      },
    );
    const lanes = connection.lanes!(group);
    return {
      connection,
      lanes,
      warnings,
      crash: () => life.abort(),
      send: (numbers: number[]) =>
        Promise.all(numbers.map((n) => connection.send({ body: `${n}`, key: undefined }))),
      add: (lane: string, numbers: number[]) =>
        Promise.all(numbers.map((n) => lanes.add(lane, { body: Buffer.from(`${n}`), note: '', line: 'k' }))),
      order: (revision: number, ...ordered: string[]) => lanes.save({ revision, text: '', ordered }),
    };
  }

  async function join({ prefetch = 10, maxHoldMs = 300_000 } = {}) {
    const opened = await open({ maxHoldMs });
    const states: GroupState[] = [];
    const context = { recall() {}, changed: (state: GroupState) => void states.push(state) };
    const consumer = await opened.connection.consume(group, prefetch, context);
    function lane(name: string) {
      const reader = consumer.member!.open(name, () => {});
      async function takeAll(count: number) {
        const taken: IncomingMessage[] = [];
        await until(async () => taken.push(...(await reader.take(count - taken.length, new Set()))) >= count);
        return taken;
      }
      return { reader, takeAll };
    }
    async function receiveAll(count: number) {
      const taken: IncomingMessage[] = [];
      while (taken.length < count) taken.push(...(await consumer.receive(count - taken.length)));
      return taken;
    }
    return { ...opened, consumer, states, lane, receiveAll };
  }

  const inspect = (part: string) =>
    admin(server, (channel) => channel.checkQueue(`${exchange}.${part}:${group}`));
  return { open, join, inspect, queue: `${exchange}:${group}` };
}

export function adapterTests(server: Server) {
  describe('the adapter alone', { concurrent: true }, () => {
    it('lets one of several writers save each revision, and a later reader finds that one', async (t) => {
      const { open } = adapterOn(t, server);
      const writers = await Promise.all(range(0, 4).map(() => open()));
      for (const revision of range(1, 6)) {
        const saved = await Promise.all(
          writers.map(({ lanes }, n) => lanes.save({ revision, text: `${n}`, ordered: [] })),
        );
        t.expect(saved.filter(Boolean)).toHaveLength(1);
        const { record } = await (await open()).lanes.read();
        t.expect(record).toEqual({ revision, text: `${saved.indexOf(true)}`, ordered: [] });
      }
    });

    it('strikes off members that crash together, and counts what the others have taken', async (t) => {
      const { open, join } = adapterOn(t, server);
      const [first, ...others] = await Promise.all(range(0, 3).map(() => join()));
      await Promise.all([first!, ...others].map(({ consumer }, n) => consumer.member!.announce(`${n}`)));
      const outside = await open();
      t.expect((await outside.lanes.read()).members.toSorted()).toEqual(['0', '1', '2']);
      for (const { crash } of others) crash();
      await until(() => first!.states.at(-1)!.members.join() === '0');

      await outside.send(range(0, 25));
      await first!.receiveAll(4);
      await t.expect
        .poll(() => outside.connection.depth!('g'), { timeout: 30_000 })
        .toEqual({ waiting: 21, unacknowledged: 4, retrying: 0, deadLetters: 0 });
    });

    it('under traffic, a lane that becomes ordered gets just the messages that say so, in order', async (t) => {
      const { open, join } = adapterOn(t, server);
      const members = await Promise.all(range(0, 3).map(() => join()));
      const outside = await open();
      const [copied, uncopied]: [number[], number[]] = [[], []];
      for (const { consumer } of members) {
        void (async () => {
          for (;;) {
            for (const message of await consumer.receive(5)) {
              (message.copiedTo?.includes('a') ? copied : uncopied).push(numberOf(message));
              // A retry that waits for long must not hold up the change.
              if (numberOf(message) !== 0) await message.ack();
            }
          }
        })().catch(() => {});
      }
      let sent = 0;
      const sendUntil = (test: () => boolean) =>
        until(() => outside.send(range(sent, (sent += 10))).then(test));
      await sendUntil(() => uncopied.length > 50);
      await outside.order(1, 'a');
      const firstAfterSave = sent;
      await sendUntil(() => copied.length > 100);
      await until(() => copied.length + uncopied.length >= sent);
      t.expect(Math.max(...uncopied)).toBeLessThan(firstAfterSave);
      await outside.order(2);
      const before = uncopied.length;
      await sendUntil(() => uncopied.length > before + 50);
      await until(() => copied.length + uncopied.length >= sent);
      t.expect(ascending([...copied, ...uncopied])).toEqual(range(0, sent));

      const inLane = (await members[0]!.lane('a').takeAll(copied.length)).map(numberOf);
      t.expect(ascending(inLane)).toEqual(ascending(copied));
      const later = inLane.filter((n) => n >= firstAfterSave);
      t.expect(later).toEqual(ascending(later));
    });

    it("tells a lane's reader which copies were made of a message that had come before", async (t) => {
      const { open, join, queue } = adapterOn(t, server);
      const outside = await open();
      await outside.connection.declareGroup!('g');
      await outside.send([0, 1]);
      // As a sorter that crashed, it leaves without an answer.
      await admin(server, (channel) => channel.get(queue));
      await until(async () => (await outside.connection.depth!('g')).waiting === 2);
      await outside.order(1, 'a');
      const taken = await (await join()).lane('a').takeAll(2);
      t.expect(Object.fromEntries(taken.map((one) => [numberOf(one), one.attempt]))).toEqual({ 0: 2, 1: 1 });
    });

    it('keeps an ordered lane in order through crashes of readers that take more or less, under a delivery limit', async (t) => {
      const { open, join } = adapterOn(t, server, `limited-${uniqueName()}`);
      const outside = await open();
      await outside.connection.declareGroup!('g');
      await outside.send(range(0, 80));
      await outside.order(1, 'a');
      await join();
      let done = 0;
      for (const [prefetch, count] of [
        [5, 40],
        [3, 4],
        [20, 30],
        [2, 2],
        [7, 50],
        [4, 75],
      ] as const) {
        const member = await join({ prefetch });
        const lane = member.lane('a');
        const taken: IncomingMessage[] = [];
        while (taken.length < count) taken.push(...(await lane.takeAll(1)));
        t.expect(taken.map(numberOf)).toEqual(range(done, done + count));
        await taken[0]!.ack();
        done++;
        // An answer on the same socket shows that the acknowledgement has been read.
        await member.lanes.depth('a');
        member.crash();
      }
    });

    it('stores long holds afresh without showing them to anyone, and a crash leaves them in order', async (t) => {
      const { open, join, inspect } = adapterOn(t, server);
      const [outside, first, second] = [await open(), await join({ maxHoldMs: 0 }), await join()];
      await outside.order(1, 'a');
      await outside.send(range(0, 30));
      const [inLane, inQueue] = [await first.lane('a').takeAll(5), await first.receiveAll(5)];
      const standby = second.lane('a');
      await until(() => Promise.all([inspect('lane-a.held-0'), inspect('sorted.held-0')]).catch(() => {}));
      t.expect(await standby.reader.take(1, new Set())).toEqual([]);
      const isStoredAfresh = async () => (await inspect('lane-a')).messageCount < 20;
      await until(isStoredAfresh);
      await Promise.all([inLane[0]!.ack(), inQueue[0]!.ack()]);
      await first.connection.close();
      t.expect((await standby.takeAll(29)).map(numberOf)).toEqual(range(1, 30));
      t.expect(ascending((await second.receiveAll(29)).map(numberOf))).toEqual(range(1, 30));
      t.expect(await outside.lanes.depth('a')).toEqual({ waiting: 0, unacknowledged: 29 });
    });

    it("passes a held message to its lane's reader with its latest note, when released or orphaned", async (t) => {
      const { join } = adapterOn(t, server);
      const [holder, other] = await Promise.all([join(), join()]);
      const hold = (n: number) =>
        holder.consumer.member!.hold!('a', { body: Buffer.from(`${n}`), note: 'first', line: undefined });
      const lane = other.lane('a');
      const released = await hold(0);
      await released.annotate!('second');
      t.expect(await lane.reader.take(1, new Set())).toEqual([]);
      await released.release!();
      t.expect(await lane.takeAll(1)).toMatchObject([{ note: 'second' }]);
      await hold(1);
      holder.crash();
      t.expect((await lane.takeAll(1)).map(numberOf)).toEqual([1]);
    });

    it('counts at most one return for any number of handovers in good order', async (t) => {
      const { open, join } = adapterOn(t, server);
      const outside = await open();
      await outside.connection.declareGroup!('g');
      await outside.order(1, 'a');
      await outside.send(range(0, 5));
      for (const attempt of [1, 2, 2, 2]) {
        const member = await join();
        const [inLane, inQueue] = [await member.lane('a').takeAll(5), await member.receiveAll(5)];
        t.expect(inLane.map(numberOf)).toEqual(range(0, 5));
        t.expect([...inLane, ...inQueue].map(({ attempt }) => attempt)).toEqual(Array(10).fill(attempt));
        await member.connection.close();
      }
    });

    it('waits for room in a full lane, and keeps the order', async (t) => {
      const { join } = adapterOn(t, server, uniqueName(), 'full');
      const member = await join({ prefetch: 1 });
      await member.add('a', [0]);
      let isAdded = false;
      void (async () => {
        for (const n of range(1, 8)) await member.add('a', [n]);
        isAdded = true;
      })();
      await until(() => member.warnings.includes('queue-full'));
      t.expect(isAdded).toBe(false);
      t.expect((await member.lane('a').takeAll(8)).map(numberOf)).toEqual(range(0, 8));
    });

    it('keeps a consumer on a lane that nobody reads, and gives way to a reader', async (t) => {
      const { open, join, inspect } = adapterOn(t, server);
      const [outside] = await Promise.all([open(), join()]);
      await outside.add('a', range(0, 5));
      await until(async () => (await inspect('lane-a')).consumerCount === 1);
      await t.expect.poll(() => outside.lanes.depth('a')).toEqual({ waiting: 5, unacknowledged: 0 });
      t.expect((await (await join()).lane('a').takeAll(5)).map(numberOf)).toEqual(range(0, 5));
    });

    it.for(['ordered', 'shared'])(
      'a member that takes nothing from a lane (%s) leaves it to one that does',
      async (kind, t) => {
        const { open, join, inspect } = adapterOn(t, server);
        const [outside, paused, other] = await Promise.all([open(), join(), join()]);
        if (kind === 'ordered') await outside.order(1, 'a');
        await outside.add('a', range(0, 5));
        const own = paused.lane('a');
        await until(async () => (await inspect('lane-a')).messageCount === 0);
        const taken = await other.lane('a').takeAll(5);
        t.expect(taken.map(numberOf)).toEqual(range(0, 5));
        await other.connection.close();
        t.expect((await own.takeAll(5)).map(numberOf)).toEqual(range(0, 5));
      },
    );

    it('goes on when a lane is removed under its reader, and used again', async (t) => {
      const { open, join, inspect } = adapterOn(t, server);
      const [outside, member] = await Promise.all([open(), join()]);
      const lane = member.lane('a');
      await outside.add('a', range(0, 5));
      const [first] = await lane.takeAll(1);
      await outside.lanes.remove('a');
      await first!.ack();
      await t.expect(inspect('lane-a')).rejects.toThrow('NOT_FOUND');
      await outside.add('a', [5]);
      t.expect((await lane.takeAll(1)).map(numberOf)).toEqual([5]);
    });
  });
}
