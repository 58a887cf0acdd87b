import { describe, expect, it } from 'vitest';
import { app, at, COUNT_ALL, lines, MINUTE, replayJson, start, START } from './replay-support.js';

describe("on the recording's clock", () => {
  it('fires due timers before the next event, and keeps the clock at a missing or earlier time', async () => {
    const { code, stderr, outcomes } = await replayJson(
      lines(at(0), at(1), at(6), at(2), { topic: 'a', data: 'untimed' }),
      app(`
        const log = (name) => (e) => console.log(name, e.data, (bus.scheduler.now() - ${START}) / ${MINUTE});
        bus.on('a', log('saw'), { name: 'all' });
        bus.on('a', log('quiet'), { name: 'quiet', debounceMs: 5 * ${MINUTE} });`),
    );
    expect(stderr.trim().split('\n')).toEqual([
      'saw 0 0',
      'saw 1 1',
      'quiet 1 6',
      'saw 6 6',
      'saw 2 6',
      'saw untimed 6',
      'quiet untimed 11',
    ]);
    expect(outcomes).toEqual({ all: { handled: 5 }, quiet: { handled: 2, debounced: 3 } });
    expect(code).toBe(0);
  });

  it('moves through sleeps, retries and nested publishes, and waits for real I/O', async () => {
    const { outcomes } = await replayJson(
      lines(at(0), at(1), at(60)),
      `import { readFile } from 'node:fs/promises';` +
        app(`
          let failures = 1;
          bus.on('a', async (e, ctx) => { await readFile('app.ts'); await ctx.publish('b'); }, { name: 'a', mode: 'single' });
          bus.on('b', async (e, ctx) => { await ctx.sleep(${MINUTE}); if (failures-- > 0) throw new Error('once'); },
            { name: 'b', retry: { attempts: 2, delayMs: ${MINUTE} } });
          await bus.publish('warm-up');`),
      '--slots',
      '1',
    );
    expect(outcomes).toEqual({ a: { handled: 2, suppressed: 1 }, b: { handled: 2 } });
  });

  it("waits for real I/O in a flow's pipe, but not for its timers or joins, and flushes its buffers", async () => {
    const { stderr, outcomes, code } = await replayJson(
      lines(at(0), at(1), at(2), at(3, 'b')),
      `import { setTimeout as sleep } from 'node:timers/promises';
       import { bufferCount, concatMap, delay, map, mergeMap, switchMap, take } from 'rxjs';` +
        app(`
          const from = (name, ...operators) => bus.from('a').pipe(map(({ data }) => data), ...operators)
            .listen((value) => console.log(name, String(value), (bus.scheduler.now() - ${START}) / ${MINUTE}), { name });
          from('request', switchMap((n) => sleep(20, n)));
          from('join', mergeMap((n) => bus.observe('b').pipe(take(1), map(() => n))));
          from('buffer', bufferCount(2), concatMap((some) => sleep(20, some)));
          from('delay', delay(${MINUTE}, bus.scheduler));`),
    );
    expect(stderr.trim().split('\n').sort()).toEqual([
      ...['buffer 0,1 1', 'buffer 2 3'],
      ...['delay 0 1', 'delay 1 2', 'delay 2 3'],
      ...['join 0 3', 'join 1 3', 'join 2 3'],
      ...['request 0 0', 'request 1 1', 'request 2 2'],
    ]);
    expect([Object.values(outcomes), code]).toEqual([Array(4).fill({ handled: 3 }), 0]);
  });

  it('names a handler that hangs, and gives up on it after its timeout', async () => {
    const { code, stderr, outcomes } = await replayJson(
      lines(at(0), at(1)),
      app(
        `bus.on('a', (e) => (e.data ? undefined : new Promise(() => {})), { name: 'stuck', timeoutMs: 50 });`,
      ),
    );
    expect(stderr).toContain("warning: 'stuck' waits on something other than the bus");
    expect(outcomes).toEqual({ stuck: { timedOut: 1, handled: 1 } });
    expect(code).toBe(1);
  });

  it('ends even if the handlers publish to each other for ever', async () => {
    const { stderr, stats } = await replayJson(
      lines(at(0)),
      app(
        `bus.on('a', async (e, ctx) => { await ctx.sleep(1000); void ctx.publish('a', 0, { background: true }); });`,
      ),
    );
    expect(stderr).toContain('did not come to an end');
    expect(stats.outcomes.cancelled).toBe(1);
  });
});

it('shows failures and removed listeners in the table, with names as plain text', async () => {
  const { code, stdout, stderr } = await start(
    lines(at(0), at(1)),
    app(`
      bus.on('a', () => { throw new Error('boom'); }, { name: '\\x1b[2Jbad' });
      bus.on('a', () => {}, { once: true });
      setInterval(() => {}, 1000);`),
  ).ended;
  expect(stdout).toMatch(/\\x1b\[2Jbad\W+a\W+block\W+parallel\W+2\W+0\W+2\W/);
  expect(stdout).toMatch(/removed listeners\W+1\W+1\W+0\W/);
  expect(stderr).toMatch(/boom\n +at .*app.ts.*\nheadgate: /);
  expect(stdout + stderr).not.toContain('\x1b');
  expect(code).toBe(1);
});

it('reports each bad line with its file, number and cause, and plays the others', async () => {
  const text = `${lines(at(0))}{oops\n[]\n${lines({ data: 1 }, { topic: 'a', time: '01/02/2024' })}`;
  const { code, stderr, outcomes } = await replayJson(
    Buffer.concat([Buffer.from(text), Buffer.from([0xff, 0x0a]), Buffer.from(lines(at(1)))]),
    COUNT_ALL,
  );
  expect(stderr.trim().split('\n')).toEqual([
    expect.stringContaining('events.jsonl:2: not valid JSON'),
    expect.stringContaining('events.jsonl:3: each line must be one object'),
    expect.stringContaining('events.jsonl:4: "topic"'),
    expect.stringMatching(/events.jsonl:5: "time".*01\/02\/2024/),
    expect.stringMatching(/events.jsonl:6: .*utf-8/i),
  ]);
  expect(outcomes).toEqual({ all: { handled: 2 } });
  expect(code).toBe(1);
});
