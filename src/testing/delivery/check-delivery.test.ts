import assert from 'node:assert';
import fc from 'fast-check';
import { interval } from 'rxjs';
import { describe, expect, it, vi } from 'vitest';
import { internalsOf } from '../../bus/internals.js';
import { checkDelivery, DeliveryCheckError, StepFailedError } from './index.js';

const events = fc.array(fc.record({ topic: fc.constant('deposit'), data: fc.integer({ min: 1, max: 100 }) }));
const twoDeposits = fc.constant([1, 2].map((data) => ({ topic: 'deposit', data })));
const sum = (list) => list.reduce((total, { data }) => total + data, 0);

const check = (setup, options = {}) => checkDelivery({ events, setup, seed: 1, runs: 100, ...options });

async function failureOf(setup, options = {}) {
  const error = await check(setup, options).then(
    () => 'passed',
    (thrown) => thrown,
  );
  expect(error).toBeInstanceOf(DeliveryCheckError);
  return error;
}

const account =
  (options) =>
  (bus, { step }) => {
    let balance = 0;
    const deposit = async ({ data }) => {
      const read = balance;
      await step();
      balance = read + data;
    };
    bus.on('deposit', deposit, options);
    return (all) => assert.equal(balance, sum(all));
  };

describe('a race', () => {
  it('is reported with its seed, its shrunk events and a timeline', async () => {
    const error = await failureOf(account());
    expect(error.message).toBe(
      [
        'The check failed: 1 == 2',
        '',
        'seed: 1',
        'slots: 2',
        'events: [{"topic":"deposit","data":1},{"topic":"deposit","data":1}]',
        'timeline:',
        '  publish #1 deposit 1',
        "  'deposit' on #1: starts",
        "  'deposit' on #1: step begins",
        '  publish #2 deposit 1',
        "  'deposit' on #2: starts",
        "  'deposit' on #2: step begins",
        "  'deposit' on #1: step ends",
        "  'deposit' on #1: handled",
        "  'deposit' on #2: step ends",
        "  'deposit' on #2: handled",
      ].join('\n'),
    );
    expect(error.cause).toBeInstanceOf(assert.AssertionError);
  });

  it('is gone in queued mode, and on one slot', async () => {
    await check(account({ mode: 'queued' }));
    await check(account(), { slots: [1] });
  });

  it('is found again from the seed that was reported', async () => {
    const first = await failureOf(account(), { seed: undefined, runs: undefined });
    expect((await failureOf(account(), { seed: first.seed })).message).toBe(first.message);
  });

  it('is found when it needs a later step to end first', async () => {
    const { timeline } = await failureOf((bus, { step }) => {
      let latest;
      bus.on('deposit', ({ data }) => step('save').then(() => (latest = data)));
      return (all) => latest === all.at(-1)?.data;
    });
    expect(timeline.filter((line) => line.endsWith('ends'))).toEqual([
      "'deposit' on #2: step 'save' ends",
      "'deposit' on #1: step 'save' ends",
    ]);
  });

  it('is found across a bare await, with no step', async () => {
    await failureOf((bus) => account()(bus, { step: async () => {} }));
  });

  it('is found when it needs a timer to fire before a step ends', async () => {
    const { timeline } = await failureOf(account({ debounceMs: 300 }), { slots: [2] });
    expect(timeline).toContain('(300 ms)');
    await failureOf((bus, { step }) => {
      let busy = 0;
      let overlapped = false;
      const handler = async () => {
        overlapped ||= busy++ > 0;
        await step();
        busy--;
      };
      bus.on('deposit', handler, { throttleMs: 50 });
      return () => !overlapped;
    });
  });

  it('is not made up by timing out a handler that only waits for a step', () =>
    check(account({ mode: 'queued', timeoutMs: 10 })));
});

describe('a hang', () => {
  it('says who waits for whom', async () => {
    const { message } = await failureOf(
      (bus) => {
        let lock = Promise.resolve();
        const locked = (work) => (lock = lock.then(work));
        bus.on('deposit', (_, ctx) => locked(() => ctx.publish('audit', null)), {
          name: 'teller',
          mode: 'queued',
        });
        bus.on('audit', () => locked(() => {}), { name: 'auditor' });
        bus.on('deposit', () => {}, { name: 'mailer' });
      },
      { slots: [1], events: twoDeposits },
    );
    expect(message).toContain("'teller' on #1 holds a slot, and waits for 'auditor' on #3");
    expect(message).toContain(
      "'auditor' on #3 holds a borrowed slot, and waits for something outside the bus",
    );
    expect(message).toContain("'teller' on #2 waits in line behind 'teller' on #1");
    expect(message).toContain("'mailer' on #1 waits for a slot, held by 'teller' on #1, 'auditor' on #3");
  });

  it('shows what bus.publish does in a handler where there is no ambient context', async () => {
    const setup = (bus) => {
      bus.on('deposit', () => bus.publish('audit', null));
      bus.on('audit', () => {});
    };
    await check(setup);
    const { message } = await failureOf(setup, { bus: { ambientContext: false } });
    expect(message).toContain("'deposit' on #1 holds a slot, and waits for 'audit' on #2");
    expect(message).toContain("'audit' on #2 waits for a slot, held by 'deposit' on #1");
  });

  it('names a stream that nobody reads, and passes one that is read', async () => {
    expect((await failureOf((bus) => void bus.stream('*'))).message).toContain(
      'waits for its stream to be read',
    );
    await check((bus, { step }) => {
      const seen = [];
      void (async () => {
        for await (const { topic, data } of bus.stream('dep*'))
          await step().then(() => seen.push({ topic, data }));
      })();
      return (all) => expect(seen).toEqual(all);
    });
  });

  it.each(['step', 'sleep'])('is not made up by starving what a loop on %s waits for', (poll) =>
    check(
      (bus, { step }) => {
        let locked = false;
        bus.on('deposit', async (_, { sleep }) => {
          const waits = [step, () => sleep(10)];
          const [pause, work] = poll === 'step' ? waits : waits.toReversed();
          while (locked) await pause();
          locked = true;
          await work();
          locked = false;
        });
      },
      { slots: [2], events: twoDeposits, runs: 300 },
    ),
  );

  it('says who waits for what when a timer repeats for ever, and does not shrink that run', async () => {
    let runs = 0;
    const { message } = await failureOf(
      (bus, { step }) => {
        runs++;
        interval(1000, bus.scheduler).subscribe();
        bus.on('deposit', () => step().then(() => new Promise(() => {})), { name: 'stuck' });
        const poller = async (_, { sleep }) => {
          for (;;) await sleep(1000);
        };
        bus.on('deposit', poller);
      },
      { slots: [2], events: fc.constant([{ topic: 'deposit', data: 0 }]) },
    );
    expect(message.split('\n').slice(0, 3)).toEqual([
      'Live: the run has not ended after 100000 moves',
      expect.stringContaining("'stuck' on #1 holds a slot, and waits for something outside the bus"),
      "  'poller' on #1 holds a slot, and waits for ctx.sleep",
    ]);
    expect(runs).toBe(1);
  });

  it('ends a chain of publishes that would not', async () => {
    const { message } = await failureOf(
      (bus) => void bus.on('deposit', (_, ctx) => void ctx.publish('deposit', 0)),
      {
        slots: [1],
        events: fc.constant([{ topic: 'deposit', data: 0 }]),
      },
    );
    expect(message).toMatch(/^Live: a chain of publishes has not ended/);
    expect(message.split('\n').length).toBeLessThan(130);
  });
});

describe('faults', () => {
  const idempotent =
    (options) =>
    (bus, { step }) => {
      const seen = new Set();
      let balance = 0;
      const deposit = async ({ id, data }) => {
        if (seen.has(id)) return;
        await step();
        seen.add(id);
        balance += data;
      };
      bus.on('deposit', deposit, options);
      return (all) => balance === sum(all);
    };

  it('duplicates come with the same id, and may overlap their originals', async () => {
    const faults = { duplicates: true };
    const error = await failureOf(account({ mode: 'queued' }), { faults });
    expect(error.events).toHaveLength(1);
    expect(error.timeline).toContain('#1 deposit 1 arrives again');
    await failureOf(idempotent(), { faults });
    await check(idempotent({ mode: 'queued' }), { faults });
  });

  it('failing steps stay within their count', async () => {
    const retrying = account({ mode: 'queued', retry: { attempts: 3, delayMs: 1000 } });
    const { message } = await failureOf(account({ mode: 'queued' }), { faults: { failingSteps: true } });
    expect(message).toContain("'deposit' on #1: step fails");
    await check(retrying, { faults: { failingSteps: true } });
    await failureOf(retrying, { faults: { failingSteps: 8 }, runs: 1000 });
  });

  it('failing steps reject with StepFailedError, and spare setup and the check', async () => {
    const errors = [];
    await check(
      async (bus, { step }) => {
        await step();
        bus.on('deposit', () => step());
        return (_, { deliveries }) =>
          step().then(() => errors.push(...deliveries.flatMap(({ error }) => error ?? [])));
      },
      { faults: { failingSteps: true } },
    );
    expect(errors.length).toBeGreaterThan(0);
    expect(errors.every((error) => error instanceof StepFailedError)).toBe(true);
  });

  it('saturation costs a drop_newest listener its events, and a block listener none', async () => {
    const shedding = account({ mode: 'queued', backpressure: 'drop_newest' });
    await check(shedding, { slots: [50] });
    const { timeline } = await failureOf(shedding, { slots: [50], faults: { saturation: true } });
    expect(timeline).toContain("'deposit' on #1: backpressureDropped");
    await check(account({ mode: 'queued' }), { faults: { saturation: true } });
  });
});

describe('a run', () => {
  it('passes with every kind of listener, and under every fault', () =>
    check(
      (bus, { step }) => {
        const boom = () => JSON.parse('planned');
        const relay = async ({ data }, ctx) =>
          step().then(() => data > 50 && ctx.publish('deposit', data - 50));
        for (const mode of ['parallel', 'single', 'restart', 'queued']) bus.on('*', () => step(), { mode });
        bus.on('deposit', relay, { mode: 'queued', key: ({ data }) => data % 2 });
        bus.on('deposit', boom, { once: true });
        bus.on('deposit', boom, { where: boom });
        bus.on('deposit', boom, { key: boom });
        bus.on('deposit', (_, ctx) => ctx.sleep(50), { timeoutMs: 5, where: ({ data }) => data < 20 });
        bus.on('deposit', () => step(), { mode: 'queued', maxQueued: 1, debounceMs: 5 });
        bus.on('deposit', () => step(), { signal: AbortSignal.abort() });
        const leaving = bus.on('deposit', () => step().then(() => leaving.unsubscribe()));
      },
      { faults: { duplicates: true, failingSteps: true, saturation: true }, runs: 40 },
    ));

  it('is on a bus that apps can use', () =>
    check((bus) => {
      const internals = internalsOf(bus);
      internals.deliverTo(
        bus.on('tick', () => {}),
        'tick',
        null,
      );
      return (_, { deliveries }) => expect(deliveries).toMatchObject([{ topic: 'tick', outcome: 'handled' }]);
    }));

  it('gives the check only the events that the bus accepted', () =>
    check(account({ mode: 'queued' }), { bus: { maxBacklog: 2 } }));

  it('lets setup and the check wait for real I/O, and for the bus', async () => {
    const realWait = () => import('node:fs/promises').then(({ stat }) => stat('.'));
    let checks = 0;
    await check(
      async (bus) => {
        await realWait();
        bus.on('report', (_, ctx) => ctx.sleep(1000));
        return async () => {
          await realWait();
          checks += (await bus.publish('report', null)).outcomes.handled;
        };
      },
      { runs: 5 },
    );
    expect(checks).toBe(5);
  });

  it('works while the test runner fakes timers', async ({ onTestFinished }) => {
    vi.useFakeTimers();
    onTestFinished(() => void vi.useRealTimers());
    await failureOf(account());
  });

  it('discards a case that fails fc.pre', async () => {
    const error = await failureOf(() => (all) => {
      fc.pre(all.length > 1);
      return false;
    });
    expect(error.message).toMatch(/^The check returned false/);
    expect(error.events).toHaveLength(2);
  });

  it.each([
    [Object.assign(Object.create(null), { code: 7 }), '{"code":7}'],
    [{ message: 'from another realm' }, 'from another realm'],
    [{ id: 1n }, 'an error that cannot be shown'],
    [undefined, 'undefined'],
  ])('shows a handler that throws %o', async (thrown, shown) => {
    const { timeline } = await failureOf((bus) => {
      bus.on('deposit', () => Promise.reject(thrown));
      return (all) => all.length === 0;
    });
    expect(timeline).toContain(`'deposit' on #1: failed (${shown})`);
  });

  it('reports a setup that throws', async () => {
    const { message } = await failureOf((bus) => bus.on('deposit', () => {}, { where: 1 }));
    expect(message).toMatch(/^setup threw: on: where must be a function/);
  });

  it.each([
    [{ events: [] }, /events must be a fast-check arbitrary/],
    [{ events: undefined }, /events must be a fast-check arbitrary/],
    [{ events: fc.nat() }, /each value of events must be an array/],
    [{ events: fc.constant([{ data: 1 }]) }, /each event's topic must be a non-empty string/],
    [{ setup: undefined }, /setup must be a function/],
    [{ slots: [0] }, /slots must be a non-empty array/],
    [{ numRuns: 5 }, /unknown option 'numRuns'/],
    [{ faults: { drops: true } }, /unknown option 'drops'; allowed: duplicates, failingSteps, saturation/],
    [{ bus: { maxConcurrentDispatches: 1 } }, /maxConcurrentDispatches must be left to the check/],
    [{ bus: { maxBacklog: 0 } }, /maxBacklog must be a whole number/],
  ])('refuses wrong options (%#)', async (options, message) => {
    await expect(check(() => {}, options)).rejects.toThrow(message);
  });
});
