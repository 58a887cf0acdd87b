import { describe, expect, it } from 'vitest';
import { latch, never, rig, settle } from '../../test/support/core.js';

const onSlots = (slots: number, options = {}) =>
  rig({ maxConcurrentDispatches: slots, ambientContext: false, ...options });

it.each([2, 50])('finishes when handlers on all %i slots await a publish', async (slots) => {
  const { bus } = onSlots(slots);
  const { opened, open } = latch();
  bus.on('parent', (_, ctx) => opened.then(() => ctx.publish('child', 0)));
  bus.on('child', async () => {});
  for (let n = 0; n < slots * 2; n++) void bus.publish('parent', n);
  open();
  await bus.idle();
  expect(bus.stats().outcomes).toEqual({ handled: slots * 4 });
});

it('lends for a background publish only when that runs inline', async () => {
  const { bus, log } = onSlots(1, { maxBackgroundTasks: 1 });
  bus.on('a', async (_, ctx) => {
    for (const n of [1, 2]) log.push((await ctx.publish('b', n, { background: true })).delivery);
  });
  bus.on('b', ({ data }) => log.push(data));
  await bus.publish('a', 0);
  await bus.idle();
  expect(log).toEqual(['background', 2, 'inline', 1]);
});

it("resolves a handler's last publish when its slot is back", async () => {
  const { bus, log, clock, advance } = onSlots(1);
  bus.on('a', (_, ctx) => ctx.publish('b', 0).then(() => log.push(clock.now())));
  bus.on('b', (_, ctx) => Promise.race([ctx.publish('c', 0), ctx.sleep(1)]));
  bus.on('c', (_, ctx) => ctx.sleep(10));
  void bus.publish('a', 0);
  await advance(10);
  expect(log).toEqual([10]);
});

it('lends to the head of a line that it waits in', async () => {
  const { bus, log } = onSlots(1);
  const { opened, open } = latch();
  bus.on('a', (_, ctx) => opened.then(() => ctx.publish('b', 'mine')));
  bus.on('b', ({ data }) => log.push(data), { mode: 'queued' });
  void bus.publish('a', 0);
  void bus.publish('b', 'earlier');
  open();
  await bus.idle();
  expect(log).toEqual(['earlier', 'mine']);
});

describe('where a simpler rule fails', () => {
  it('no lending: one slot, and A awaits a publish to B', async () => {
    const { bus, log } = onSlots(1);
    bus.on('a', (_, ctx) => ctx.publish('b', 0));
    bus.on('b', () => log.push(...bus.running().map(({ borrowed }) => borrowed)));
    await bus.publish('a', 0);
    expect(log).toEqual([false, true]);
  });

  it('no circle test: a queued handler awaits a publish to itself', async () => {
    const { bus, log } = onSlots(50);
    bus.on('a', async ({ data }, ctx) => log.push(data || (await ctx.publish('a', 'second')).outcomes), {
      mode: 'queued',
    });
    await bus.publish('a', 0);
    await bus.idle();
    expect(log).toEqual([{ deferred: 1 }, 'second']);
  });

  it('no borrower clause: an inherited borrower joins the line of its lender', async () => {
    const { bus, log, advance } = onSlots(1);
    bus.on('a', ({ data }, ctx) => data === 1 && ctx.publish('b', 0), { mode: 'queued' });
    bus.on('b', (_, ctx) => Promise.race([ctx.publish('c', 0), ctx.sleep(1)]));
    bus.on('c', (_, ctx) => ctx.sleep(5).then(async () => log.push((await ctx.publish('a', 2)).outcomes)));
    void bus.publish('a', 1);
    await advance(5);
    expect([log, bus.stats().backlog]).toEqual([[{ deferred: 1 }], 0]);
  });

  it('lending to anyone: 100 jobs share 10 connections, and publish while they hold one', async () => {
    const { bus } = onSlots(50);
    const waiting: (() => void)[] = [];
    let free = 10;
    let peak = 0;
    bus.on('job', async (_, ctx) => {
      if (free-- <= 0) await new Promise<void>((resolve) => waiting.push(resolve));
      await settle();
      await ctx.publish('audit', 0);
      free++;
      waiting.shift()?.();
    });
    bus.on('audit', async () => (peak = Math.max(peak, bus.stats().inFlight)));
    await Promise.all(Array.from({ length: 100 }, (_, n) => bus.publish('job', n)));
    expect(bus.stats().outcomes).toEqual({ handled: 200 });
    expect(peak).toBeLessThanOrEqual(60);
  });

  it('the slot before the mode: a queued listener keeps publish order, and restart can abort', async () => {
    const { bus, log } = onSlots(1);
    bus.on('placed', (_, ctx) => ctx.publish('paid', 0));
    bus.on('p*', ({ topic }) => log.push(topic), { mode: 'queued' });
    bus.on('search', ({ data }, ctx) => data === 1 && ctx.sleep(1000), { mode: 'restart' });
    await bus.publish('placed', 0);
    const receipts = await Promise.all([bus.publish('search', 1), bus.publish('search', 2)]);
    expect(log).toEqual(['placed', 'paid']);
    expect(receipts.map(({ outcomes }) => outcomes)).toEqual([{ cancelled: 1 }, { handled: 1 }]);
  });

  it('never waiting for a busy line: 1,000 awaited publishes fit a backlog of 100', async () => {
    const { bus, advance } = onSlots(2, { maxBacklog: 100 });
    bus.on('a', async (_, ctx) => {
      for (let n = 0; n < 1000; n++) await ctx.publish('b', n);
    });
    bus.on('b', (_, ctx) => ctx.sleep(1), { mode: 'queued' });
    void bus.publish('b', 0);
    void bus.publish('a', 0);
    await advance(1001);
    expect(bus.stats()).toMatchObject({ refused: 0, outcomes: { handled: 1002 } });
  });
});

it('warns of a stall at most once a minute, naming the holders and ctx.publish', async () => {
  const { bus, warnings, advance } = onSlots(1);
  bus.on('a', () => bus.publish('b', 0), { name: 'holder' });
  bus.on('b', never);
  void bus.publish('a', 0);
  const counts = [];
  for (const ms of [9_999, 1, 59_999, 1]) counts.push(await advance(ms).then(() => warnings.length));
  expect(counts).toEqual([0, 1, 1, 2]);
  expect(warnings[0]).toMatchObject({
    code: 'stall',
    message: expect.stringMatching(/holder.*ctx\.publish/),
  });
});
