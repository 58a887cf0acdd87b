import { AsyncLocalStorage } from 'node:async_hooks';
import { batch } from 'headgate/operators';
import { expect, it } from 'vitest';
import { rig, settle } from '../../../test/support/core.js';

it('treats bus.publish in a handler as ctx.publish', async () => {
  const { bus } = rig({ maxConcurrentDispatches: 2 });
  bus.on('parent', () => settle().then(() => bus.publish('child', 0)));
  bus.on('child', async () => {});
  await Promise.all([bus.publish('parent', 1), bus.publish('parent', 2)]);
  expect(bus.stats().outcomes).toEqual({ handled: 4 });
});

it("runs a handler in its publisher's context, even after it has waited", async () => {
  const { bus, log } = rig({ maxConcurrentDispatches: 1 });
  const request = new AsyncLocalStorage<number>();
  bus.on('a', async () => log.push(request.getStore()));
  await Promise.all([1, 2, 3].map((n) => request.run(n, () => bus.publish('a', n))));
  expect(log).toEqual([1, 2, 3]);
});

it('knows its handler through another bus', async () => {
  const [one, two] = [rig({ maxConcurrentDispatches: 1 }).bus, rig().bus];
  one.on('out', () => two.publish('relay', 0));
  two.on('relay', () => one.publish('back', 0));
  one.on('back', () => {});
  await one.publish('out', 0);
  expect(one.stats().outcomes).toEqual({ handled: 2 });
});

it('rejects idle, and connects inline, inside a handler', async () => {
  const { bus, log } = rig({ maxConcurrentDispatches: 1 });
  bus.on('a', async () => {
    await bus.connect([1, 2].map((data) => ({ topic: 'b', data })));
    await bus.idle();
  });
  bus.on('b', ({ data }) => log.push(data));
  const { errors } = await bus.publish('a', 0);
  expect(log).toEqual([1, 2]);
  expect(String(errors[0]?.error)).toContain('inside a handler');
});

it("runs a handler in its publisher's context when the publish was made during another fan-out", async () => {
  const { bus, log } = rig();
  const request = new AsyncLocalStorage<string>();
  bus.on('outer', () => request.run('inner', () => bus.publish('inner', 1)));
  bus.on('inner', () => log.push(request.getStore()));
  await request.run('outer', () => bus.publish('outer', 1));
  expect(log).toEqual(['inner']);
});

const rows = (length: number) => Array.from({ length }, (_, data) => ({ topic: 'row', data }));

it("lets a handler's connections finish during a shutdown", async () => {
  const { bus, log } = rig();
  bus.on('import', () => bus.connect(rows(5)).then(() => bus.connect(rows(5))));
  bus.on('row', async ({ data }) => log.push(data));
  void bus.publish('import', 0);
  expect(await bus.shutdown()).toEqual({ drained: true, cancelled: 0 });
  expect(log).toHaveLength(10);
});

it("treats a connection that outlives its handler as an outsider's", async () => {
  const { bus, advance } = rig({ maxBacklog: 5 });
  let ended: Promise<void> | undefined;
  bus.on('import', () => void (ended = bus.connect(rows(20))));
  bus.on('row', () => {}, { debounceMs: 1, key: ({ data }) => data });
  await bus.publish('import', 0);
  await advance(10);
  await ended;
  expect(bus.stats()).toMatchObject({ refused: 0, outcomes: { handled: 21 } });
});

it("calls onError in the publisher's context, and as no handler", async () => {
  const { bus, log } = rig({ maxConcurrentDispatches: 1 });
  const request = new AsyncLocalStorage<number>();
  const onError = async () => {
    const id = request.getStore();
    await bus.idle();
    log.push(id);
  };
  bus.on('outer', () => Promise.all([1, 2, 3].map((n) => request.run(n, () => bus.publish('a', n)))));
  bus.on('a', () => Promise.reject(new Error('boom')), { onError });
  await bus.publish('outer', 0);
  await settle();
  expect(log).toEqual([1, 2, 3]);
});

it("keeps its publisher's transaction from a detached handler, and from a batch", async () => {
  const { bus, log } = rig();
  const transaction = new AsyncLocalStorage<string>();
  const note = (name: string) => () => log.push(`${name} ${transaction.getStore()}`);
  transaction.run('setup', () => {
    bus.on('a', note('plain'));
    bus.on('a', note('detached'), { detached: true });
    bus
      .from('a')
      .pipe(batch({ size: 1, maxWaitMs: 0 }))
      .listen(note('batch'));
  });
  await transaction.run('committed', () => bus.publish('a', 1, { background: true }));
  await bus.idle();
  expect(log).toEqual(['plain committed', 'detached setup', 'batch setup']);
});
