import { batch, createSemaphore, debounce, gate } from 'headgate/operators';
import { concatMap, debounceTime, mergeMap, timer } from 'rxjs';
import { describe, expect, test } from 'vitest';
import { isLate } from '../../src/monitor/ui/parts/verdicts.js';
import { never } from '../support/core.js';
import { fail, monitored } from './rig.js';

describe('listeners', () => {
  test('a summary has the policy, every outcome, what is pending, and percentiles', async () => {
    const { bus, get, advance } = monitored({ maxConcurrentDispatches: 1 });
    bus.on('job', (_, ctx) => ctx.sleep(10), { name: 'archive', app: 'energy' });
    bus.on('job', () => {}, { name: 'meter', backpressure: 'drop_newest' });
    for (let index = 0; index < 101; index++) void bus.publish('job', index);
    await advance(1000);

    const [archive, meter] = await get('/api/listeners');
    expect(archive).toEqual({
      id: 1,
      name: 'archive',
      app: 'energy',
      occurrence: 1,
      pattern: 'job',
      backpressure: 'block',
      mode: 'parallel',
      options: expect.objectContaining({ priority: 0, timeout_ms: 600_000, debounce_ms: null }),
      stages: [],
      waiting_for: {},
      paused: false,
      received: 101,
      pending: 1,
      waiting_for_ms: 0,
      late_by_ms: 940,
      run_count: 100,
      handled_count: 100,
      failed_count: 0,
      timed_out_count: 0,
      cancelled_count: 0,
      backpressure_dropped_count: 0,
      suppressed_count: 0,
      queue_dropped_count: 0,
      debounced_count: 0,
      throttled_count: 0,
      backpressure_drop_rate: 0,
      wait_ms: { p50: 490, p95: 940, p99: 980, max: 990 },
      run_ms: { p50: 10, p95: 10, p99: 10, max: 10 },
    });
    expect(meter).toMatchObject({
      app: null,
      backpressure_dropped_count: 101,
      backpressure_drop_rate: 1,
      run_ms: null,
    });
  });

  test('percentiles forget all but the latest 200 runs', async () => {
    const { bus, get, advance } = monitored();
    bus.on('a', ({ data }, ctx) => data && ctx.sleep(data));
    void bus.publish('a', 5000);
    await advance(5000);
    for (let index = 0; index < 199; index++) await bus.publish('a', 0);
    expect((await get('/api/listeners/1')).run_ms.max).toBe(5000);
    await bus.publish('a', 0);
    expect((await get('/api/listeners/1')).run_ms.max).toBe(0);
  });

  test('runs are what reached the handler, and the funnel puts each loss at its stage', async () => {
    const { bus, get, advance } = monitored({ maxConcurrentDispatches: 2 });
    bus.on('hold', (_, ctx) => ctx.sleep(1));
    bus.on('a', async ({ data }, ctx) => (await ctx.sleep(5), data === 'bad' && fail('no')()), {
      backpressure: 'drop_newest',
      mode: 'restart',
      where: ({ data }) => data !== 'where' || fail('no')(),
    });
    for (const step of [['where'], ['cut short', 'good'], ['bad'], ['hold', 'hold', 'dropped']]) {
      for (const data of step) void bus.publish(data === 'hold' ? data : 'a', data);
      await advance(10);
    }
    const report = await get('/api/listeners/2');
    expect(report).toMatchObject({ received: 5, run_count: 3, backpressure_drop_rate: 0.25 });
    expect(report.steps).toMatchObject([
      { name: 'where', in: 5, out: 4, lost: { failed: 1 } },
      { name: 'backpressure', in: 4, out: 3, lost: { backpressure_dropped: 1 } },
      { name: 'mode', in: 3, out: 3, replaced: 1 },
      { name: 'slot', in: 3, out: 3 },
      { name: 'handler', in: 3, out: 1, lost: { cancelled: 1, failed: 1 } },
    ]);
  });

  test('a wait shows while it lasts, and a running handler is not taken for a waiting one', async () => {
    const { bus, get, tick, request } = monitored({ maxConcurrentDispatches: 1 });
    bus.on('a', (_, ctx) => ctx.sleep(4500), { name: 'hog' });
    bus.on('a', () => {}, { name: 'alarm' });
    void bus.publish('a', 0);
    const waits = async () => (await get('/api/listeners')).map((each: any) => each.waiting_for_ms);
    const stepsOf = async (id: number) => (await get(`/api/listeners/${id}`)).steps;

    for (let second = 1; second <= 4; second++) await tick();
    expect(await waits()).toEqual([0, 3000]);
    expect(await stepsOf(1)).toMatchObject([{ waiting: 0 }, { running: 1 }]);
    expect(await stepsOf(2)).toMatchObject([{ waiting: 1 }, { running: 0 }]);
    expect(await (await request('/metrics')).text()).toMatch(/_waiting_for_seconds\{.*"alarm".*\} 3\n/);
    await tick();
    expect(await waits()).toEqual([0, 0]);
    const longest = (await get('/api/history')).map((sample: any) => sample.max_wait_ms);
    expect(longest).toEqual([0, 1000, 2000, 3000, 4500]);
  });

  test.each([
    ['a debounce window that events keep open', () => {}, { debounceMs: 2500 }, 6],
    ['the pauses of a retry', fail('no'), { retry: { attempts: 4, delayMs: 2500 } }, 1],
    ['a line that moves', (_: unknown, ctx: any) => ctx.sleep(1000), { mode: 'queued' as const }, 6],
  ])('%s is no standstill', async (_, handler, options, seconds) => {
    const { bus, get, tick } = monitored();
    bus.on('a', handler, options);
    for (let second = 0; second < 10; second++) {
      if (second < seconds) for (const data of [1, 2]) void bus.publish('a', data);
      await tick();
      expect((await get('/api/listeners/1')).waiting_for_ms).toBe(0);
    }
  });

  test("a flow's windows are no lateness, and its gate's drops are nobody's fault", async () => {
    const { bus, get, tick } = monitored();
    bus
      .from('a')
      .pipe(debounce(2500))
      .listen(() => {});
    bus
      .from('a')
      .pipe(batch({ size: 4, maxWaitMs: 2500 }))
      .listen(() => {});
    bus
      .from('a')
      .pipe(
        gate(
          createSemaphore(1),
          (event) => new Promise((resolve) => bus.scheduler.schedule(() => resolve(event), 5)),
          {
            backpressure: 'drop_newest',
          },
        ),
      )
      .listen(() => {});
    bus
      .from('a')
      .pipe(
        debounceTime(1500, bus.scheduler),
        mergeMap(() => timer(1500, bus.scheduler)),
      )
      .listen(() => {});
    bus.on('a', () => {}, { debounceMs: 2500 });
    for (let index = 0; index < 6; index++) void bus.publish('a', index);
    for (let second = 0; second < 4; second++) {
      await tick();
      for (const id of [1, 2, 3, 4, 5]) {
        const report = await get(`/api/listeners/${id}`);
        expect([isLate(report), report.waiting_for_ms]).toEqual([false, 0]);
      }
    }
    expect(await get('/api/listeners/3')).toMatchObject({
      stages: [{ name: 'gate', in: 6, out: 1, lost: { backpressure_dropped: 5 } }],
      last_drop_time: null,
      slot_holders: [],
    });
    const history = await get('/api/history');
    expect(history.filter((sample: any) => sample.max_wait_ms > 5 || sample.slots_in_use > 0)).toEqual([]);
  });

  test('a flow is late by as long as its values were seen to queue, until 200 runs have followed', async () => {
    const { bus, get, tick, advance } = monitored();
    bus
      .from('a')
      .pipe(
        debounceTime(1000, bus.scheduler),
        concatMap(({ data }) => timer(data, bus.scheduler)),
      )
      .listen(() => {});
    async function send(ms: number) {
      void bus.publish('a', ms);
      await tick();
    }
    for (const ms of [4500, 0]) await send(ms);
    for (let second = 0; second < 2; second++) await tick();
    expect(await get('/api/listeners/1')).toMatchObject({
      waiting_for: { pipe: 1 },
      waiting_for_ms: 2000,
      last_wait: { held_up_in_stages: [1] },
    });
    for (let second = 0; second < 2; second++) await tick();
    expect(await get('/api/listeners/1')).toMatchObject({ wait_ms: { p95: 5500 }, late_by_ms: 3000 });
    for (let run = 0; run < 201; run++) {
      void bus.publish('a', 0);
      await advance(1000);
    }
    await tick();
    expect(await get('/api/listeners/1')).toMatchObject({ wait_ms: { p95: 1000 }, late_by_ms: 0 });
  });

  test('limits, waits and saturations are in the API and the metrics', async () => {
    const { bus, get, request, advance } = monitored({ maxConcurrentDispatches: 1 });
    bus.on('a', never, {
      name: 'a',
      key: () => 0,
      keyConcurrency: 2,
      retry: { attempts: 2, delayMs: () => 5 },
    });
    for (let index = 0; index < 5; index++) void bus.publish('a', index);
    await advance(0);
    expect(await get('/api/listeners/1')).toMatchObject({
      options: { key_concurrency: 2, retry: { attempts: 2, delay_ms: null } },
      waiting_for: { slot: 1, key_concurrency: 3 },
    });
    expect((await (await request('/metrics')).text()).split('\n')).toEqual(
      expect.arrayContaining([
        'headgate_saturations_total 1',
        'headgate_listener_waiting{app="",listener="a",occurrence="1",reason="key_concurrency"} 3',
      ]),
    );
  });

  test('what a listener last waited for, and behind whom, outlasts the wait', async () => {
    const { bus, get, tick } = monitored({ maxConcurrentDispatches: 2 });
    bus.on('first', (_, ctx) => ctx.sleep(1500));
    bus.on('second', (_, ctx) => ctx.sleep(1500));
    bus.on('smoke', () => {});
    bus.on('export', (_, ctx) => ctx.sleep(1500), { concurrency: 1 });
    async function lastWaitAfter(topics: string[], id: number) {
      for (const topic of topics) void bus.publish(topic, 0);
      for (let second = 0; second < 4; second++) await tick();
      expect(bus.stats().backlog).toBe(0);
      return (await get(`/api/listeners/${id}`)).last_wait;
    }
    expect(await lastWaitAfter(['smoke'], 3)).toBe(null);
    for (const name of ['first', 'second']) {
      expect(await lastWaitAfter([name, name, 'smoke'], 3)).toMatchObject({
        waiting_for: { slot: 1 },
        slot_holders: [{ name, share: 1 }],
      });
    }
    expect(await lastWaitAfter(['export', 'export'], 4)).toEqual({
      time: 13_000,
      waiting_for: { concurrency: 1 },
      held_up_in_stages: [],
      slot_holders: [],
    });
  });

  test('a removed listener is gone, and an unknown route says so', async () => {
    const { bus, get, request } = monitored();
    const subscription = bus.on('a', () => {});
    expect(await get('/api/listeners')).toHaveLength(1);
    subscription.unsubscribe();
    expect(await get('/api/listeners')).toEqual([]);
    expect((await request('/api/listeners/1')).status).toBe(404);
    expect(await get('/api/nothing')).toEqual({ error: 'The monitor has no route GET /api/nothing' });
  });
});

describe('who holds the slots', () => {
  test('a drop names those that held them then, long after they have ended', async () => {
    const { bus, get, advance } = monitored({ maxConcurrentDispatches: 4 });
    bus.on('big', (_, ctx) => ctx.sleep(1), { name: 'big', app: 'x' });
    bus.on('small', (_, ctx) => ctx.sleep(1), { name: 'small' });
    bus.on('innocent', (_, ctx) => ctx.sleep(500), { name: 'innocent' });
    bus.on('a', () => {}, { backpressure: 'drop_newest' });
    for (const topic of ['big', 'big', 'big', 'big', 'a', 'a', 'a']) void bus.publish(topic, 0);
    await advance(2);
    for (const topic of ['small', 'small', 'small', 'small', 'a', 'innocent']) void bus.publish(topic, 0);
    await advance(1000);
    expect(await get('/api/listeners/4')).toMatchObject({
      last_drop_time: 2,
      slot_holders: [
        { name: 'big', app: 'x', share: 0.75 },
        { name: 'small', app: null, share: 0.25 },
      ],
    });
  });

  test.each([
    ['after a pause', 200, 1],
    ['with no pause', 50, 100],
  ])('a second overload names its own holder, %s', async (_, gapMs, drops) => {
    const { bus, get, advance } = monitored({ maxConcurrentDispatches: 1 });
    for (const name of ['old', 'new']) bus.on(name, ({ data }, ctx) => ctx.sleep(data));
    bus.on('a', () => {}, { backpressure: 'drop_newest' });
    void bus.publish('old', 10);
    for (let index = 0; index < 500; index++) void bus.publish('a', 0);
    await advance(10);
    void bus.publish('new', 60_000);
    for (let index = 0; index < drops; index++) {
      await advance(gapMs);
      await bus.publish('a', 0);
    }
    expect((await get('/api/listeners/3')).slot_holders[0]).toMatchObject({ name: 'new' });
  });

  test("a gate's drops do not dilute the blame for the listener's own", async () => {
    const { bus, get, advance } = monitored({ maxConcurrentDispatches: 2 });
    bus.on('bystander', (_, ctx) => ctx.sleep(1), { name: 'bystander' });
    bus.on('hog', never, { name: 'hog' });
    bus
      .from('a')
      .pipe(gate(createSemaphore(1), () => timer(5, bus.scheduler), { backpressure: 'drop_newest' }))
      .listen(() => {}, { backpressure: 'drop_newest' });
    for (const topic of ['bystander', 'a', 'a', 'a']) void bus.publish(topic, 0);
    await advance(2);
    for (const topic of ['hog', 'hog']) void bus.publish(topic, 0);
    await advance(5);
    expect((await get('/api/listeners/3')).slot_holders).toMatchObject([{ name: 'hog', share: 1 }]);
  });

  test('a drop just after an idle interval names those that have taken them since', async () => {
    const { bus, get, tick } = monitored({ maxConcurrentDispatches: 1 });
    bus.on('power', () => {}, { backpressure: 'drop_newest' });
    bus.on('hold', never, { name: 'hold' });
    await tick();
    void bus.publish('hold', 0);
    await bus.publish('power', 0);
    expect((await get('/api/listeners/1')).slot_holders).toMatchObject([{ name: 'hold', share: 1 }]);
  });

  test('the gauges and the running handlers tell a borrowed slot from a held one', async () => {
    const { bus, get, advance } = monitored({ maxConcurrentDispatches: 1, maxBackgroundTasks: 1 });
    bus.on('outer', (_, ctx) => ctx.publish('inner', 0), { name: 'outer' });
    bus.on('inner', never, { name: 'inner' });
    void bus.publish('outer', 0, { background: true });
    void bus.publish('outer', 0, { background: true });
    await advance(70);
    expect(await get('/api/bus')).toMatchObject({
      slots: 1,
      slots_in_use: 1,
      in_flight: 2,
      waiting: 1,
      backlog: 3,
      background_tasks: 1,
      inline_fallbacks: 1,
    });
    expect(await get('/api/running')).toMatchObject([
      { listener: 'outer', topic: 'outer', held_ms: 70, borrowed: false, waiting_on: 'publish' },
      { listener: 'inner', topic: 'inner', held_ms: 70, borrowed: true, waiting_on: null },
    ]);
  });

  test('the history shows a burst that came and went between two samples, and is bounded', async () => {
    const { bus, get, tick } = monitored({ maxConcurrentDispatches: 1 });
    bus.on('a', (_, ctx) => ctx.sleep(10));
    bus.on('a', () => {}, { backpressure: 'drop_newest' });
    bus.on('a', () => {}, { debounceMs: 500 });
    for (let index = 0; index < 3; index++) void bus.publish('a', 0);
    await tick();
    await tick();
    expect(await get('/api/history')).toMatchObject([
      { time: 1000, slots_in_use: 1, handled_per_second: 4, dropped_per_second: 3, max_wait_ms: 20 },
      { time: 2000, slots_in_use: 0, handled_per_second: 0, dropped_per_second: 0, max_wait_ms: 0 },
    ]);
    for (let index = 0; index < 300; index++) await tick();
    expect(await get('/api/history')).toHaveLength(300);
  });
});

describe('failures', () => {
  test('are listed newest first, whatever was thrown', async () => {
    const { bus, get, advance, request } = monitored();
    const { proxy, revoke } = Proxy.revocable({}, {});
    revoke();
    bus.on('throw', ({ data }) => Promise.reject(data()), { name: 'thrower' });
    bus.on('hang', never, { timeoutMs: 5 });
    for (const thrown of [new RangeError('x'.repeat(5000)), 'text', undefined, Object.create(null), proxy]) {
      await bus.publish('throw', () => thrown);
    }
    void bus.publish('hang', 0);
    await advance(5);

    const failures = await get('/api/failures');
    expect(failures.map((failure: any) => failure.error_message)).toEqual([
      'The handler did not finish within 5 ms',
      'An object that cannot be read',
      'An object with no message',
      'undefined',
      'text',
      `${'x'.repeat(2000)}…`,
    ]);
    expect(failures[0]).toMatchObject({ outcome: 'timed_out', time: 5, error_name: 'HandlerTimeoutError' });
    expect(await get('/api/failures?limit=2')).toHaveLength(2);
    expect((await request('/api/failures?limit=all')).status).toBe(400);
  });

  test('end their stack with its causes, even if those go round', async () => {
    const { bus, get } = monitored();
    const cause = new Error('connect ECONNREFUSED');
    cause.cause = new TypeError('fetch failed', { cause });
    bus.on('a', () => Promise.reject(cause.cause));
    await bus.publish('a', 0);
    const [{ error_stack: stack }] = await get('/api/failures');
    expect(stack.split('\nCaused by ').slice(1)).toEqual([
      'Error: connect ECONNREFUSED',
      'TypeError: fetch failed',
      'Error: connect ECONNREFUSED',
    ]);
  });

  test("a listener that always fails does not push out another's one failure", async () => {
    const { bus, get, tick } = monitored();
    bus.on('rare', fail('rare'));
    bus.on('noisy', fail('noisy'));
    await bus.publish('rare', 0);
    for (let index = 0; index < 3000; index++) {
      await bus.publish('noisy', 0);
      if (index % 100 === 0) await tick();
    }
    expect(await get('/api/failures?limit=1000')).toHaveLength(51);
    expect((await get('/api/listeners/1')).failures).toMatchObject([{ error_message: 'rare' }]);
    expect((await get('/api/listeners/2')).failed_count).toBe(3000);
  });

  test.each([false, true])('show a payload only when asked (payloads: %s)', async (payloads) => {
    const { bus, request, openFeed } = monitored({}, { payloads });
    const data: any = { card: 'SECRET' };
    data.self = data;
    bus.on('a', () => Promise.reject(Object.assign(new Error('no'), { data })));
    bus.on('a', () => Promise.reject(data));
    bus.on('a', never);
    void bus.publish('a', data);

    const exposed = [];
    for (const path of ['listeners', 'listeners/1', 'running', 'failures', 'bus', '../metrics']) {
      if ((await (await request(`/api/${path}`)).text()).includes('SECRET')) exposed.push(path);
    }
    expect(exposed).toEqual(payloads ? ['listeners/1', 'failures'] : []);
    expect(JSON.stringify(await (await openFeed()).read())).not.toContain('SECRET');
  });
});

test('health follows the bus, whose final counts stay readable', async () => {
  const { bus, get, request } = monitored();
  bus.on('a', () => {});
  await bus.publish('a', 0);
  expect(await get('/api/health')).toEqual({ status: 'ok', store: 'none', store_error: null });
  await bus.shutdown();
  const response = await request('/api/health');
  expect([response.status, (await response.json()).status]).toEqual([503, 'closed']);
  expect(await get('/api/listeners')).toMatchObject([{ handled_count: 1 }]);
});

test('metrics are in the Prometheus format, with names escaped and namesakes apart', async () => {
  const { bus, request, advance } = monitored({ maxConcurrentDispatches: 1 });
  bus.on('a', (_, ctx) => ctx.sleep(200), { name: 'a"\\\n', app: 'x' });
  bus.on('a', () => {}, { name: 'twin', backpressure: 'drop_newest' });
  bus.on('b', () => {}, { name: 'twin', backpressure: 'drop_newest' });
  void bus.publish('a', 0);
  await advance(200);

  await request('/metrics');
  const response = await request('/metrics');
  expect(response.headers.get('Content-Type')).toContain('text/plain; version=0.0.4');
  expect((await response.text()).split('\n')).toEqual(
    expect.arrayContaining([
      'headgate_slots 1',
      '# TYPE headgate_deliveries_total counter',
      'headgate_deliveries_total{outcome="backpressure_dropped"} 1',
      'headgate_run_seconds_bucket{le="0.1"} 0',
      'headgate_run_seconds_bucket{le="0.25"} 1',
      'headgate_run_seconds_sum 0.2',
      String.raw`headgate_listener_run_seconds_total{app="x",listener="a\"\\\n",occurrence="1"} 0.2`,
      String.raw`headgate_listener_run_time_seconds_bucket{le="0.1",app="x",listener="a\"\\\n",occurrence="1"} 0`,
      String.raw`headgate_listener_run_time_seconds_bucket{le="0.25",app="x",listener="a\"\\\n",occurrence="1"} 1`,
      String.raw`headgate_listener_wait_time_seconds_count{app="x",listener="a\"\\\n",occurrence="1"} 1`,
      'headgate_listener_deliveries_total{app="",listener="twin",occurrence="1",outcome="backpressure_dropped"} 1',
      'headgate_listener_deliveries_total{app="",listener="twin",occurrence="2",outcome="backpressure_dropped"} 0',
    ]),
  );
});

test('a payload that throws when it is read harms nothing', async () => {
  const { bus, get, tick } = monitored({}, { payloads: true });
  bus.on('a', fail('no'));
  await bus.publish('a', Object.defineProperty({}, Symbol.toStringTag, { get: fail('unreadable') }));
  await tick();
  // Node 24 renders it regardless.
  const payload = expect.toBeOneOf(['A value that cannot be read', '{}']);
  expect(await get('/api/failures')).toMatchObject([{ error_message: 'no', payload }]);
});

test('a scrape lets the event loop turn, and keeps the figures of a listener that leaves meanwhile', async () => {
  const { bus, request, advance } = monitored();
  for (let index = 0; index < 1000; index++) bus.on('other', () => {});
  const leaving = bus.on('a', (_, ctx) => ctx.sleep(2000), { name: 'leaving' });
  void bus.publish('a', 0);
  void bus.publish('other', 0);
  await advance(2000);
  setImmediate(() => (leaving.unsubscribe(), void request('/api/listeners')));
  const text = await (await request('/metrics')).text();
  expect(leaving.closed).toBe(true);
  expect(text).toMatch(/listener_run_seconds_total\{.*"leaving".*\} 2\n/);
  expect(text.match(/^# TYPE headgate_listener_run_time_seconds histogram$/gm)).toHaveLength(1);
  expect(text.match(/^headgate_listener_run_time_seconds_count\{/gm)).toHaveLength(1001);
});
