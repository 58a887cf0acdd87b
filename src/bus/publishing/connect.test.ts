import { map, range, throwError } from 'rxjs';
import { expect, it } from 'vitest';
import { never, rig, settle } from '../../../test/support/core.js';
import { BacklogFullError } from '../index.js';

function counting(limit = Infinity) {
  const source = {
    pulled: 0,
    *[Symbol.iterator]() {
      while (source.pulled < limit) yield { topic: 'a', data: source.pulled++ };
    },
  };
  return source;
}

it.each([
  [{ maxBackgroundTasks: 3 }, 4],
  [{ maxBackgroundTasks: null, maxBacklog: 5 }, 5],
])('pulls only as fast as the bus takes: %j', async (options, pulled) => {
  const { bus, advance } = rig({ ...options, maxConcurrentDispatches: 1 });
  const source = counting(20);
  bus.on('a', (_, ctx) => ctx.sleep(1));
  const ended = bus.connect(source).then(() => bus.stats());
  await settle();
  expect(source.pulled).toBe(pulled);
  await advance(20);
  expect(await ended).toMatchObject({ refused: 0, outcomes: { handled: 20 } });
});

it('waits for debounced deliveries', async () => {
  const { bus, advance } = rig();
  bus.on('a', () => {}, { debounceMs: 10 });
  const ended = bus.connect(counting(2)).then(() => bus.stats().outcomes);
  await advance(10);
  expect(await ended).toEqual({ debounced: 1, handled: 1 });
});

it('lets timers run beside an endless source, and ends at shutdown', async () => {
  const { bus } = rig();
  setTimeout(() => void bus.shutdown());
  await expect(bus.connect(counting())).resolves.toBeUndefined();
});

it('ends at shutdown while its source is silent', async () => {
  const { bus } = rig();
  const ended = bus.connect({ [Symbol.asyncIterator]: () => ({ next: never as never }) });
  await bus.shutdown();
  await expect(ended).resolves.toBeUndefined();
});

it.each(['shutdown', 'signal'])('hands back the item that its source yields after the %s', async (how) => {
  const warnings: unknown[] = [];
  const { bus } = rig({ onWarning: (warning) => warnings.push(warning) });
  const stop = new AbortController();
  const item = { topic: 'a', data: 1 };
  let arrive!: (value: typeof item) => void;
  async function* source() {
    yield await new Promise<typeof item>((resolve) => (arrive = resolve));
  }
  const ended = bus.connect(source(), { signal: stop.signal });
  await (how === 'signal' ? stop.abort() : bus.shutdown());
  await ended;
  expect(warnings).toEqual([]);
  arrive(item);
  await settle();
  expect(warnings).toMatchObject([{ code: 'unsent', cause: [item] }]);
});

it('unsubscribes from an Observable at a refusal, and rejects', async () => {
  const { bus } = rig({ maxBacklog: 3 });
  bus.on('a', never);
  const endless = range(0, Infinity).pipe(map((data) => ({ topic: 'a', data })));
  await expect(bus.connect(endless)).rejects.toThrow(BacklogFullError);
  expect(bus.stats()).toMatchObject({ backlog: 3, refused: 1 });
});

it("rejects with its source's error", async () => {
  await expect(rig().bus.connect(throwError(() => new Error('broken')))).rejects.toThrow('broken');
});

it('gives a silent source back at shutdown, and an exhausted one never', async () => {
  const { bus, log } = rig();
  const source = (name: string, next: () => Promise<unknown>) => ({
    [Symbol.asyncIterator]: () => ({ next, return: () => log.push(name) }) as never,
  });
  await bus.connect(source('exhausted', async () => ({ done: true })));
  void bus.connect(source('silent', never));
  await bus.shutdown();
  expect(log).toEqual(['silent']);
});
