import assert from 'node:assert';
import fc from 'fast-check';
import { bufferTime, concatMap, filter, interval, scan, timer } from 'rxjs';
import { describe, expect, it } from 'vitest';
import { checkDelivery, DeliveryCheckError } from '../index.js';

const events = fc
  .array(fc.constantFrom('a', 'b'), { maxLength: 4 })
  .map((keys) => keys.map((key, data) => ({ topic: 'order', data, key })));
const everyFault = {
  duplicates: true,
  failingSteps: true,
  lostReplies: true,
  saturation: true,
  redelivery: true,
  crashes: true,
  restarts: true,
};
const runs = Number(process.env.RUNS ?? 12);
const seed = Number(process.env.SEED ?? 1);
const check = (setup, options = {}) => checkDelivery({ events, setup, workers: 2, seed, runs, ...options });

/** With fixed events there is little to shrink. */
const twoOrders = fc.constant([0, 1].map((data) => ({ topic: 'order', data, key: 'a' })));

async function failureOf(setup, options = {}) {
  const error = await check(setup, { events: twoOrders, runs: 200, ...options }).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(DeliveryCheckError);
  return error;
}

/** Saves each event once, however often it comes, and checks that all are saved. */
const saving = (listen) => (bus, tools) => {
  const saved = tools.shared('saved', () => new Set());
  listen(bus, (...all) => tools.step('save', () => all.forEach(({ id }) => saved.add(id))), tools);
  return (all) => assert.equal(saved.size, all.length);
};

describe('state', () => {
  it('is made once for each run if it is shared, and once for each start if not', async () => {
    const seenBy = new Set();
    let restarts = 0;
    await check(
      (bus, { shared, worker }) => {
        const starts = shared('starts', () => []);
        starts.push(worker);
        bus.on('order', () => {});
        return (_, { deliveries }) => {
          expect(starts.slice(0, 3)).toEqual([1, 2, 3]);
          restarts += starts.length - 3;
          for (const delivery of deliveries) seenBy.add(delivery.worker);
        };
      },
      { workers: 3, faults: { restarts: true } },
    );
    expect(seenBy).toEqual(new Set([1, 2, 3]));
    expect(restarts).toBeGreaterThan(0);
  });

  it("of one process does not know another's duplicates", async () => {
    const mailer =
      (isShared) =>
      (bus, { shared }) => {
        const seen = isShared ? shared('seen', () => new Set()) : new Set();
        const mails = shared('mails', () => []);
        bus.on('order', ({ id }) => !seen.has(id) && seen.add(id) && mails.push(id));
        return (all) => assert.equal(mails.length, all.length);
      };
    const faults = { duplicates: true };
    await check(mailer(false), { faults, workers: 1 });
    await failureOf(mailer(false), { faults });
    await check(mailer(true), { faults });
  });

  it("of a flow is its process's", async () => {
    const counting = (bus, { shared }) => {
      const shown = shared('shown', () => ({ count: 0 }));
      bus
        .from('order')
        .pipe(scan((count) => count + 1, 0))
        .listen((count) => (shown.count = count));
      return (all) => shown.count === all.length;
    };
    await check(counting, { workers: 1 });
    await failureOf(counting);
  });

  it("is checked by every worker's check", async () => {
    await failureOf(
      (_, { worker }) =>
        () =>
          worker !== 2,
      { workers: 3 },
    );
  });
});

describe('order', () => {
  /** A repeat is allowed, and a gap is not. */
  const ordered =
    (options) =>
    (bus, { step, shared }) => {
      const saved = shared('saved', () => new Set());
      bus.on('order', ({ data }) => step('save', () => saved.add(data)), options);
      return (all) => {
        const ofKey = (key) => all.filter((event) => event.key === key).map(({ data }) => data);
        for (const sent of ['a', 'b'].map(ofKey)) {
          assert.deepEqual(
            [...saved].filter((data) => sent.includes(data)),
            sent,
          );
        }
      };
    };

  it.each([{ mode: 'queued' }, { mode: 'queued', key: ({ key }) => key }])(
    'holds for keyed events and a queued listener, under every fault (%#)',
    (options) => check(ordered(options), { workers: 3, faults: everyFault }),
  );

  it('does not hold for events that are published with no key', async () => {
    const withoutKeys = { publish: (event, next) => (delete event.key, next()) };
    await failureOf(ordered({ mode: 'queued' }), { bus: { interceptor: withoutKeys } });
  });
});

describe('a crash', () => {
  const faults = { crashes: true };

  it.each([undefined, 2])(
    'can come between a write and the publish after it (workers: %s)',
    async (workers) => {
      const shop =
        (skipsRepeats) =>
        (bus, { step, shared }) => {
          const { charged, mailed } = shared('tables', () => ({ charged: new Set(), mailed: new Set() }));
          bus.on('order', async ({ data }, ctx) => {
            if (skipsRepeats && charged.has(data)) return;
            await step('charge', () => charged.add(data));
            await ctx.publish('charged', data);
          });
          bus.on('charged', ({ data }) => mailed.add(data));
          return (all) => assert.equal(mailed.size, all.length);
        };
      const { timeline } = await failureOf(shop(true), { faults, workers });
      expect(timeline).toContainEqual(expect.stringMatching(/#\d never reaches the broker$/));
      await check(shop(false), { faults, workers });
    },
  );

  it("stops one worker's steps, timers and clean-up, and nothing of the others", async () => {
    let cut = 0;
    await check(
      saving((bus, save, { onCrash, shared, step, invariant }) => {
        // Whoever makes it, its steps belong to the worker that calls it.
        const store = shared('store', () => ({ read: () => step('read') }));
        const wrong = shared('wrong', () => []);
        let [isDead, running] = [false, 0];
        const alive = () => isDead && wrong.push('a dead worker ran');
        onCrash(() => ((isDead = true), (cut += running)));
        invariant(() => assert.deepEqual(wrong, []));
        timer(5000).subscribe(alive);
        bus.on('order', async (event, ctx) => {
          ctx.signal.addEventListener('abort', alive);
          running++;
          try {
            await Promise.all([store.read(), ctx.sleep(10)]);
            await save(event);
          } finally {
            running--;
            alive();
          }
        });
      }),
      { faults },
    );
    expect(cut).toBeGreaterThan(0);
  });

  it('leaves a lock taken, unless onCrash frees it, and the hang names the worker', async () => {
    const locking = (isFreed) =>
      saving((bus, save, { shared, onCrash, worker }) => {
        const lock = shared('lock', () => ({ holder: undefined, waiters: [] }));
        const free = () => {
          lock.holder = undefined;
          for (const wake of lock.waiters.splice(0)) wake();
        };
        let isDead = false;
        onCrash(() => ((isDead = true), isFreed && lock.holder === worker && free()));
        bus.on('order', async (event) => {
          while (lock.holder) await new Promise((resolve) => lock.waiters.push(() => isDead || resolve()));
          lock.holder = worker;
          await save(event).finally(free);
        });
      });
    const { message } = await failureOf(locking(false), { faults });
    expect(message).toMatch(/^Live: the bus hangs.*\n  worker \d: 'order' on #\d holds a slot/);
    await check(locking(true), { faults });
  });
});

it('a lost connection has two workers run one event at once', async () => {
  const overlapping = (bus, { step, shared }) => {
    const running = shared('running', () => new Set());
    bus.on('order', async ({ id }) => {
      assert(!running.has(id));
      running.add(id);
      await step();
      running.delete(id);
    });
  };
  await check(overlapping);
  const { timeline } = await failureOf(overlapping, { faults: { redelivery: true } });
  expect(timeline).toContainEqual(expect.stringMatching(/^worker \d: the connection to the broker is lost/));
});

describe('a restart', () => {
  const faults = { restarts: true };

  it('waits for handlers, so nothing runs twice', () =>
    check(
      (bus, { step, shared }) => {
        const mails = shared('mails', () => []);
        bus.on('order', ({ id }, ctx) => ctx.sleep(20_000).then(() => step(() => mails.push(id))));
        return (all) => assert.equal(mails.length, all.length);
      },
      { faults },
    ));

  it('loses the work that a handler did not await', async () => {
    const careless = saving((bus, save) => bus.on('order', (event) => void save(event)));
    await check(careless);
    expect((await failureOf(careless, { faults })).timeline).toContainEqual(
      expect.stringMatching(/: exits$/),
    );
  });

  it("loses a buffer of one's own, and not a flow's", async () => {
    const own = saving((bus, save) => {
      const buffer = [];
      bus.on('order', (event) => buffer.push(event));
      interval(100).subscribe(() => buffer.length > 0 && save(...buffer.splice(0)));
    });
    const flow = saving((bus, save) =>
      bus
        .from('order')
        .pipe(
          bufferTime(100),
          filter((all) => all.length > 0),
          concatMap((all) => save(...all)),
        )
        .listen(() => {}),
    );
    await check(own);
    await failureOf(own, { faults });
    await check(flow, { faults: everyFault });
  });

  let migrations = 0;
  it('lets the next setup wait for steps and real I/O, which no fault hits', () =>
    check(
      async (bus, tools) => {
        await tools.step('connect', () => {});
        await tools.shared(`migration ${migrations++}`, () => tools.step('migrate', () => {}));
        await import('node:fs/promises').then(({ stat }) => stat('.'));
        return saving((_, save) => bus.on('order', (event) => save(event)))(bus, tools);
      },
      { faults: everyFault },
    ));
});

describe('a rolling deploy', () => {
  const deploy = (nextSetup, faults = { restarts: true }) => ({ nextSetup, faults });
  const named = (options) => saving((bus, save) => bus.on('order', (event) => save(event), options));

  it('reaches every worker', () => check(() => () => false, { ...deploy(() => () => true), workers: 3 }));

  it('has an old worker read what a new one publishes', async () => {
    const version =
      (write, read) =>
      (bus, { shared }) => {
        const amounts = shared('amounts', () => []);
        bus.on('order', (_, ctx) => ctx.publish('charged', write(5)));
        bus.on('charged', ({ data }) => amounts.push(read(data)));
        return (all) =>
          assert.deepEqual(
            amounts,
            all.map(() => 5),
          );
      };
    const readsBoth = ({ amount, cents }) => cents ?? amount;
    const old = version(
      (amount) => ({ amount }),
      ({ amount }) => amount,
    );
    const renaming = version((cents) => ({ cents }), readsBoth);
    const adding = version((cents) => ({ cents, amount: cents }), readsBoth);
    const { timeline } = await failureOf(old, deploy(renaming));
    expect(timeline).toContainEqual(expect.stringMatching(/^worker \d: starts again, as nextSetup$/));
    await check(old, deploy(adding));
  });

  it('runs a renamed listener under both names, unless it says formerly', async () => {
    const mailer =
      (options) =>
      (bus, { step, shared }) => {
        const mails = shared('mails', () => []);
        bus.on('order', ({ id }) => step(() => mails.push(id)), options);
        return (all) => assert.equal(mails.length, all.length);
      };
    await failureOf(mailer({ name: 'old' }), deploy(mailer({ name: 'new' })));
    await check(mailer({ name: 'old' }), deploy(mailer({ name: 'new', formerly: 'old' })));
    await check(named({ name: 'old' }), deploy(named({ name: 'new', formerly: 'old' }), everyFault));
  });

  it('says what is left in the broker for a listener that is gone', async () => {
    const { timeline } = await failureOf(
      named(),
      deploy((bus) => void bus.on('other', () => {})),
    );
    expect(timeline.at(-1)).toMatch(/^the run ends with \d left in the broker$/);
  });

  it('keeps the old check if the next setup returns none, and blames a setup that throws', async () => {
    await failureOf(
      () => () => false,
      deploy(() => {}),
    );
    const { message } = await failureOf(
      () => {},
      deploy(() => JSON.parse('{')),
    );
    expect(message).toMatch(/^nextSetup threw/);
  });
});

it.each([
  [{ workers: 0 }, /workers must be a whole number/],
  [{ workers: undefined, faults: { restarts: true } }, /faults.restarts needs workers/],
  [{ nextSetup() {} }, /nextSetup needs faults.restarts/],
  [{ events: fc.constant([{ topic: 'order', data: 0, key: 7 }]) }, /key must be a non-empty string/],
  [{ setup: (_, { shared }) => shared(() => 0) }, /shared: name must be a non-empty string/],
  [{ setup: (_, { shared }) => shared('db', {}) }, /shared: create must be a function/],
])('refuses wrong options (%#)', (options, message) =>
  expect(check(() => {}, options)).rejects.toThrow(message),
);
