import assert from 'node:assert';
import fc from 'fast-check';
import { distinctUntilChanged, map, scan } from 'rxjs';
import { describe, expect, it } from 'vitest';
import { correlation, PermanentError } from '../../bus/index.js';
import { batch, mode } from '../../operators/index.js';
import { checkDelivery, DeliveryCheckError } from './index.js';

const events = fc.array(fc.record({ topic: fc.constant('order'), data: fc.nat(9) }), { maxLength: 5 });
const check = (setup, options = {}) => checkDelivery({ events, setup, seed: 1, runs: 60, ...options });

async function failureOf(setup, options) {
  const error = await check(setup, { runs: 300, ...options }).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(DeliveryCheckError);
  return error;
}

/** Mails each event of the topic. The provider knows a repeat by its key, if it is given one. */
const mailer =
  ({ idempotent, topic = 'order' }) =>
  (bus, { step }) => {
    const mails = new Set();
    bus.on(topic, ({ id }) => step('send').then(() => mails.add(idempotent ? id : {})), { name: 'mailer' });
    return (all) => assert.equal(mails.size, all.length);
  };

describe('duplicates', () => {
  it('repeat what a handler publishes', async () => {
    const shop = (idempotent) => (bus, tools) => {
      const seen = new Set();
      bus.on('order', ({ id }, ctx) => !seen.has(id) && seen.add(id) && ctx.publish('charged', null));
      return mailer({ idempotent, topic: 'charged' })(bus, tools);
    };
    const { timeline } = await failureOf(shop(false), { faults: { duplicates: true } });
    expect(timeline).toContain('#2 charged null arrives again');
    await check(shop(true), { faults: { duplicates: true } });
  });

  it.each([undefined, {}])(
    "keep the extensions that the user's interceptors set (broker: %j)",
    async (broker) => {
      let [stamps, repeats, intercepted, handled] = [0, 0, 0, 0];
      const stamp = {
        publish: (event, next) => ((event.extensions.stamp = `${stamps++}`), next()),
        handle: (_event, _listener, next) => (intercepted++, next()),
      };
      await check(
        (bus) => {
          const seen = new Map();
          bus.on('order', (_, ctx) => ctx.publish('charged', null));
          bus.on('*', (event) => void seen.set(event.id, [...(seen.get(event.id) ?? []), event]));
          return (_, { deliveries }) => {
            handled += deliveries.length;
            for (const [first, ...again] of seen.values()) {
              const more = first.topic === 'order' ? { tenant: 't' } : { causationid: expect.any(String) };
              expect(first.extensions).toMatchObject({ stamp: expect.any(String), ...more });
              for (const event of again) expect(event).toEqual(first);
              repeats += again.length;
            }
          };
        },
        {
          events: events.map((all) => all.map((event) => ({ ...event, extensions: { tenant: 't' } }))),
          bus: { interceptor: [correlation(), stamp] },
          faults: { duplicates: true },
          broker,
        },
      );
      expect(repeats).toBeGreaterThan(0);
      expect(intercepted).toBe(handled);
    },
  );
});

describe('over a broker', () => {
  it('a consumer that relies on redelivery passes', async () => {
    await failureOf(mailer({ idempotent: true }), { faults: { failingSteps: true } });
    await check(mailer({ idempotent: true }), {
      faults: { failingSteps: true, redelivery: true, crashes: true },
    });
    await check(mailer({ idempotent: false }), { faults: { failingSteps: true }, broker: {} });
  });

  it('one that acts twice fails after a lost connection', async () => {
    const { events: shrunk, timeline } = await failureOf(mailer({ idempotent: false }), {
      faults: { redelivery: true },
    });
    expect(shrunk).toHaveLength(1);
    expect(timeline).toEqual(
      expect.arrayContaining(['the connection to the broker is lost', '#1 order 0 arrives again']),
    );
  });

  it('and after a crash between its work and the acknowledgement', async () => {
    const { timeline } = await failureOf(mailer({ idempotent: false }), { faults: { crashes: true } });
    const run = ['starts', "step 'send' begins", "step 'send' ends", 'handled'].map(
      (what) => `'mailer' on #1: ${what}`,
    );
    expect(timeline).toEqual([
      'publish #1 order 0',
      ...run,
      'the process crashes, and starts again',
      '#1 order 0 arrives again',
      ...run,
    ]);
  });

  it('a crash stops a handler where it is, and runs none of its clean-up', async () => {
    const markFirst = (bus, { step }) => {
      const seen = new Set();
      let mails = 0;
      bus.on('order', async ({ id }, ctx) => {
        if (seen.has(id)) return;
        seen.add(id);
        ctx.signal.addEventListener('abort', () => void step().then(() => seen.delete(id)));
        await step('send').then(() => mails++);
      });
      return (all) => assert.equal(mails, all.length);
    };
    await check(markFirst, { faults: { redelivery: true } });
    expect((await failureOf(markFirst, { faults: { crashes: true } })).message).toMatch(
      /^The check failed: 0 == 1/,
    );
  });

  it('a crash forgets what onCrash clears, and the state of a pipe', async () => {
    const remembering =
      (forgets) =>
      (bus, { onCrash }) => {
        const seen = new Set();
        let mails = 0;
        if (forgets) onCrash(() => seen.clear());
        bus.on('order', ({ id }) => !seen.has(id) && seen.add(id) && mails++);
        return (all) => mails === all.length;
      };
    const counting = (bus) => {
      let total = 0;
      bus
        .from('order')
        .pipe(scan((all, { id }) => new Set(all).add(id), []))
        .listen((all) => (total = all.size));
      return (all) => total === all.length;
    };
    await check(remembering(false), { faults: { crashes: true } });
    await failureOf(remembering(true), { faults: { crashes: true } });
    await check(counting, { broker: {} });
    await failureOf(counting, { faults: { crashes: true } });
  });

  it('gives the check the dead letters', () =>
    check(
      (bus) => {
        bus.on('order', ({ data }) =>
          Promise.reject(data < 5 ? new PermanentError('bad') : new Error('down')),
        );
        return (all, { deadLetters }) =>
          expect(deadLetters.map(({ attempts }) => attempts).sort()).toEqual(
            all.map(({ data }) => (data < 5 ? 1 : 30)).sort(),
          );
      },
      { broker: { maxDeliveries: 30 }, runs: 10 },
    ));

  it('ends a run whose messages no listener takes', async () => {
    await check(() => {}, { broker: {}, runs: 10 });
    await check((bus) => void bus.on('other', () => {}), { broker: { topics: ['order'] }, runs: 10 });
  });

  it('says why an event cannot travel', async () => {
    const given = fc.constant([{ topic: 'order', data: 1n }]);
    const { message } = await failureOf(() => {}, { broker: {}, events: given });
    expect(message).toMatch(/^An event was refused .*JSON cannot carry/);
  });

  it.each([undefined, 3])(
    'every kind of listener gets every event, under every fault (workers: %s)',
    (workers) =>
      check(
        (bus, { step, shared }) => {
          const seen = [];
          const recorder = () => {
            const ids = shared(`seen by ${seen.length}`, () => new Set());
            seen.push(ids);
            return (value) => step(() => [value].flat().forEach(({ id }) => ids.add(id)));
          };
          bus.on('order', recorder(), { mode: 'queued', retry: { attempts: 2, delayMs: 50 } });
          bus.on('order', recorder(), { concurrency: 1, rateLimit: { limit: 2, perMs: 100 } });
          bus
            .from('order')
            .pipe(batch({ size: 2, maxWaitMs: 50 }))
            .listen(recorder());
          bus
            .from('order')
            .pipe(mode('queued', recorder()))
            .listen(() => {});
          const read = recorder();
          void (async () => {
            for await (const item of bus.stream('order')) while (await read(item).catch(() => true));
          })();
          for (const options of [
            { mode: 'restart' },
            { mode: 'single' },
            { once: true },
            { debounceMs: 20 },
            { throttleMs: 20 },
          ]) {
            bus.on('order', (_, ctx) => step().then(() => ctx.publish('next', 0)), options);
          }
          bus
            .from('*')
            .pipe(
              map(({ data }) => data),
              distinctUntilChanged(),
            )
            .listen(() => step());
          return (all) => expect(seen.map(({ size }) => size)).toEqual(seen.map(() => all.length));
        },
        {
          faults: {
            duplicates: true,
            failingSteps: true,
            saturation: true,
            redelivery: true,
            crashes: true,
            lostReplies: true,
            restarts: !!workers,
          },
          workers,
          seed: Number(process.env.SEED ?? 1),
          runs: Number(process.env.RUNS ?? 10),
        },
      ),
  );
});
