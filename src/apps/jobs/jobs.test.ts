import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { createBus } from '../../bus/index.js';
import { createTestHome, type TestHomeOptions } from '../../testing/home/index.js';
import { VirtualClock } from '../../testing/virtual-clock.js';
import { App, createAppHost, type AppBus } from '../index.js';

const HOUR = 3_600_000;
const DAY = 24 * HOUR;
const name = 'job';

type Register = (bus: AppBus, note: () => void) => unknown;

function appOf(register: Register, runs: number[]) {
  return class Test extends App {
    override onInitialize() {
      register(this.bus, () => void runs.push(this.bus.scheduler.now()));
    }
  };
}

async function homeWith(register: Register, options: TestHomeOptions = {}) {
  const home = createTestHome({ start: new Date(0), ...options });
  const runs: number[] = [];
  let jobs!: AppBus;
  const app = appOf((bus, note) => register((jobs = bus), note), runs);
  await home.load(app);
  return {
    ...home,
    runs,
    app: jobs,
    note: () => void runs.push(home.bus.scheduler.now()),
    times: () => runs.map((time) => new Date(time).toISOString().slice(5, 16)),
    reload: () => home.load(app),
    outcomes: () => home.bus.stats().listeners[0]?.outcomes,
  };
}

describe('runIn', () => {
  it('waits past the handler timeout with no slot, and then is one counted delivery', async () => {
    const home = await homeWith((bus, note) => bus.runIn(HOUR, note, { name }));
    expect(home.jobs()).toEqual([
      { app: 'Test', name, schedule: `once, after ${HOUR} ms`, nextTime: HOUR, timeZone: 'UTC' },
    ]);
    expect(home.bus.stats()).toMatchObject({ inFlight: 0, backlog: 0 });
    await home.advance(DAY);
    expect([home.runs, home.outcomes(), home.jobs()]).toEqual([[HOUR], { handled: 1 }, []]);
  });

  it('is replaced by its name, and the counts of a name add up', async () => {
    const home = await homeWith(() => {});
    const first = home.app.runIn(100, () => home.runs.push(-1), { name });
    await home.advance(99);
    home.app.runIn(100, home.note, { name });
    expect(first.closed).toBe(true);
    first.unsubscribe();
    await home.advance(100);
    home.app.runIn(100, home.note, { name });
    await home.advance(100);
    expect([home.runs, home.outcomes()]).toEqual([[199, 299], { handled: 2 }]);
  });

  it('can schedule itself again, and still be retried', async () => {
    const home = await homeWith((bus, note) => {
      let calls = 0;
      const poll = () => {
        bus.runIn(100, poll, { name, retry: { attempts: 2, delayMs: 10 } });
        note();
        if (++calls === 1) throw new Error('once');
      };
      bus.runIn(100, poll, { name, retry: { attempts: 2, delayMs: 10 } });
    });
    await home.advance(250);
    expect([home.runs, home.outcomes()]).toEqual([[100, 110, 210], { handled: 2 }]);
  });

  it.each(['unsubscribed', 'aborted', 'replaced'])('does not run once %s, though it was due', async (how) => {
    const home = await homeWith(() => {}, { bus: { maxConcurrentDispatches: 1 } });
    const abort = new AbortController();
    home.bus.on('work', (_, ctx) => ctx.sleep(500));
    void home.bus.publish('work', 0);
    const job = home.app.runIn(100, home.note, { name, signal: abort.signal });
    await home.advance(200);
    if (how === 'unsubscribed') job.unsubscribe();
    else if (how === 'aborted') abort.abort();
    else home.app.runIn(DAY, home.note, { name });
    await home.advance(HOUR);
    expect([home.runs, home.bus.stats().outcomes]).toEqual([[], { handled: 1, cancelled: 1 }]);
  });

  it('keeps the listeners of only so many ended jobs', async () => {
    const home = await homeWith((bus, note) => {
      for (let i = 0; i < 300; i++) bus.runIn(i, note, { name: `job ${i}` });
    });
    await home.advance(300);
    expect([home.runs.length, home.bus.stats().listeners.length]).toEqual([300, 100]);
  });
});

describe('runEvery', () => {
  it('takes listener options', async () => {
    const home = await homeWith((bus) =>
      bus.runEvery(100, (_, ctx) => ctx.sleep(150), { name, mode: 'single' }),
    );
    await home.advance(460);
    expect(home.outcomes()).toEqual({ handled: 2, suppressed: 2 });
  });

  it('keeps one run waiting on a busy bus, and no more', async () => {
    const home = await homeWith((bus, note) => bus.runEvery(100, note, { name }), {
      bus: { maxConcurrentDispatches: 1 },
    });
    home.bus.on('work', (_, ctx) => ctx.sleep(1050));
    void home.bus.publish('work', 0);
    await home.advance(1100);
    expect(home.runs).toEqual([1050, 1100]);
  });

  it('ends with `once`, and is not run by a publish', async () => {
    const home = await homeWith((bus, note) => bus.runEvery(100, note, { name, once: true }));
    await home.bus.publish(home.bus.stats().listeners[0]!.pattern, {});
    await home.advance(1000);
    expect([home.runs, home.jobs()]).toEqual([[100], []]);
  });

  it('goes on at a reload, and ends at a shutdown', async () => {
    const home = await homeWith((bus, note) => bus.runEvery(100, note, { name }));
    await home.advance(150);
    await home.reload();
    await home.advance(150);
    await home.stop();
    await home.advance(1000);
    expect([home.runs, (home.bus.scheduler as VirtualClock).timerCount]).toEqual([[100, 200, 300], 0]);
  });
});

describe('local times', () => {
  const from = (day: string, timeZone = 'Europe/Amsterdam') => ({ start: new Date(day), timeZone });

  it.each<[string, Register, TestHomeOptions, string[]]>([
    [
      'a time that is skipped',
      (bus, note) => bus.runDaily('02:30', note, { name }),
      from('2025-03-29'),
      ['03-29T01:30', '03-30T01:00', '03-31T00:30'],
    ],
    [
      'a time that is repeated',
      (bus, note) => bus.runDaily('2:30', note, { name }),
      from('2025-10-25'),
      ['10-25T00:30', '10-26T00:30', '10-27T01:30'],
    ],
    [
      'a skipped midnight',
      (bus, note) => bus.runDaily('00:00:00', note, { name }),
      from('2025-09-06', 'America/Santiago'),
      ['09-06T04:00', '09-07T04:00', '09-08T03:00'],
    ],
    [
      'a list of hours, one of them repeated',
      (bus, note) => bus.runCron('30 2,14 * * SUN', note, { name }),
      from('2025-10-25'),
      ['10-26T00:30', '10-26T13:30'],
    ],
  ])('%s runs once', async (_, register, options, expected) => {
    const home = await homeWith(register, options);
    await home.advance(3 * DAY);
    expect(home.times()).toEqual(expected);
  });

  it('waits for a date that is further off than a timer reaches', async () => {
    const home = await homeWith((bus, note) => bus.runCron('0 0 1 7 *', note, { name }), from('2025-01-01'));
    await home.advance(365 * DAY);
    expect(home.times()).toEqual(['06-30T22:00']);
  });

  it.each([-20 * HOUR, 0, 20 * HOUR])(
    'follows the sun once a day, with an offset of %i',
    async (offsetMs) => {
      const home = await homeWith((bus, note) => bus.runAtSun('sunset', note, { name, offsetMs }), {
        start: new Date('2025-06-20'),
        latitude: 51.48,
        longitude: 0,
      });
      await home.advance(3 * DAY);
      const sunsets = home.runs.map((time) => new Date(time - offsetMs).toISOString().slice(11, 16));
      expect(sunsets).toEqual(Array(3).fill(expect.stringMatching(/20:2[01]/)));
    },
  );

  it('waits out a polar day', async () => {
    const home = await homeWith((bus, note) => bus.runAtSun('sunset', note, { name, once: true }), {
      start: new Date('2025-06-01'),
      latitude: 69.65,
      longitude: 18.96,
    });
    await home.advance(90 * DAY);
    expect(home.times()).toEqual([expect.stringMatching(/^07-2/)]);
  });
});

describe('a process that stalls', () => {
  async function hosted(register: Register) {
    const clock = new VirtualClock();
    const runs: number[] = [];
    const host = createAppHost(createBus({ scheduler: clock }), { timeZone: 'UTC' });
    const load = () => host.load('test', appOf(register, runs));
    await load();
    const catchUp = () => {
      while (clock.fireNext(clock.now()));
    };
    return { clock, runs, load, catchUp };
  }

  it.each<Register>([
    (bus, note) => bus.runEvery(HOUR, note, { name }),
    (bus, note) => bus.runCron('0 * * * *', note, { name }),
  ])('runs job %# once, and no burst', async (register) => {
    const { clock, runs, catchUp } = await hosted(register);
    clock.moveTo(10.5 * HOUR);
    catchUp();
    expect(runs).toEqual([10.5 * HOUR]);
  });

  it('does not lose a time that falls within a reload', async () => {
    const { clock, runs, load, catchUp } = await hosted((bus, note) => bus.runDaily('01:00', note, { name }));
    clock.moveTo(HOUR + 300);
    await load();
    catchUp();
    await load();
    catchUp();
    expect(runs).toEqual([HOUR + 300]);
  });
});

it('follows the system clock when that is set, and repeats nothing when it is set back', async () => {
  vi.useFakeTimers({ now: new Date('2025-01-01T00:00:00Z') });
  onTestFinished(() => void vi.useRealTimers());
  const runs: number[] = [];
  const host = createAppHost(createBus(), { timeZone: 'UTC' });
  await host.load(
    'test',
    appOf((bus, note) => bus.runDaily('07:30', note, { name }), runs),
  );
  for (const _ of ['forward', 'back']) {
    vi.setSystemTime(new Date('2025-01-01T07:00:00Z'));
    await vi.advanceTimersByTimeAsync(HOUR);
  }
  expect(runs).toEqual([Date.parse('2025-01-01T07:30:00Z')]);
  await host.stop();
});

it.each<[(bus: any, note: () => void) => unknown, RegExp]>([
  [(bus, note) => bus.runIn(10, note), /runIn: name must be given/],
  [(bus, note) => bus.runIn(note, 10, { name }), /the delay must be milliseconds/],
  [(bus, note) => bus.runEvery(0, note, { name }), /the interval must be milliseconds from 1/],
  [(bus, note) => bus.runDaily('24:00', note, { name }), /the time must be .*'07:30'/],
  [(bus, note) => bus.runDaily('07:30', note, { name, offsetMs: 1 }), /unknown option 'offsetMs'/],
  [(bus, note) => bus.runCron('07:30', note, { name }), /must be five fields/],
  [(bus, note) => bus.runCron('61 * * * *', note, { name }), /is no schedule: .*minute/],
  [(bus, note) => bus.runCron('0 0 30 2 *', note, { name }), /no date matches/],
  [(bus, note) => bus.runAtSun('sundown', note, { name }), /must be one of 'sunrise'/],
  [(bus, note) => bus.runAtSun('sunset', note, { name }), /latitude and longitude are not known/],
  [(bus, note) => [bus.on('x', note, { name }), bus.runIn(1, note, { name })], /already has a listener/],
])('refuses mistake %#', async (register, message) => {
  await expect(homeWith(register)).rejects.toThrow(message);
});
