import { expect, it } from 'vitest';
import { createTestHome } from '../../testing/home/index.js';
import { App, type StateChangeOptions } from '../index.js';

const A = 'binary_sensor.a';
const B = 'binary_sensor.b';

async function setUp() {
  const home = createTestHome({ states: { [A]: 0, [B]: 0 }, start: new Date(0) });
  const ends: string[] = [];
  let versions = 0;
  function save(options: Partial<StateChangeOptions>, handlerMs = 100) {
    const version = `v${++versions}`;
    return home.load(
      class Test extends App {
        override onInitialize() {
          this.bus.onStateChange(
            'binary_sensor.*',
            async (_, ctx) => {
              await ctx.sleep(handlerMs);
              ends.push(`${version}@${this.bus.scheduler.now()}`);
            },
            { name: 'motion', ...options },
          );
        }
        override onShutdown() {
          this.logger.info(version);
        }
      },
    );
  }
  return { ...home, ends, save };
}

it.each<[Partial<StateChangeOptions>, string, string[]]>([
  [{ mode: 'restart' }, A, ['v3@150']],
  [{ mode: 'single' }, A, ['v1@100']],
  [{ mode: 'queued' }, A, ['v1@100', 'v3@200']],
  [{ keyConcurrency: 1 }, A, ['v1@100', 'v3@200']],
  [{ concurrency: 1 }, B, ['v1@100', 'v3@200']],
  [{ mode: 'restart' }, B, ['v1@100', 'v3@150']],
  [{ mode: 'parallel' }, A, ['v1@100', 'v3@150']],
])('%o carries across two reloads, for a change of %s', async (options, entityId, expected) => {
  const home = await setUp();
  await home.save(options);
  await home.setState(A, 1);
  await home.advance(50);
  await home.save(options);
  await home.save(options);
  await home.setState(entityId, 2);
  await home.advance(950);
  await home.setState(A, 3);
  await home.advance(100);
  expect(home.ends).toEqual([...expected, 'v3@1100']);
  expect(home.logs.flatMap(({ values }) => values)).toEqual(['v1', 'v2']);
});

it.each([
  ['motion', 'v2@210'],
  ['renamed', 'v2@110'],
])('after an edit to queued, the listener %s waits for the old handlers of its name', async (name, last) => {
  const home = await setUp();
  await home.save({});
  await home.setState(A, 1);
  await home.advance(10);
  await home.setState(A, 2);
  await home.save({ name, mode: 'queued' });
  await home.setState(A, 3);
  await home.advance(1000);
  expect(home.ends).toEqual(['v1@100', 'v1@110', last]);
});

it('names an old handler that outlasts the limit', async () => {
  const home = await setUp();
  await home.save({}, 60_000);
  await home.setState(A, 1);
  await home.save({});
  await home.advance(30_000);
  expect(home.logs).toMatchObject([
    { level: 'warn', values: [expect.stringContaining("still run after 30000 ms: 'motion'")] },
    { values: ['v1'] },
  ]);
});

it.each([false, true])(
  'an old handler may await a publish into the line that it holds (has lent: %s)',
  async (lent) => {
    const home = createTestHome({ bus: { maxConcurrentDispatches: 1 } });
    const ends: unknown[] = [];
    class Chain extends App {
      override onInitialize() {
        this.bus.on(
          'step',
          async ({ data }, ctx) => {
            if (lent) await ctx.publish('other', 0);
            await ctx.sleep(100);
            if (data === 1) await ctx.publish('step', 2);
            ends.push(data);
          },
          { name: 'chain', mode: 'queued' },
        );
      }
    }
    await home.load(Chain);
    void home.bus.publish('step', 1);
    await home.advance(50);
    await home.load(Chain);
    await home.advance(1000);
    expect(ends).toEqual([1, 2]);
  },
);
