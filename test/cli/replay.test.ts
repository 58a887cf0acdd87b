import { describe, expect, it } from 'vitest';
import { folderWith, startCommand } from '../support/command.js';

const MINUTE = 60_000;
const START = Date.UTC(2020, 0, 1);
const lines = (...events: object[]) => events.map((event) => `${JSON.stringify(event)}\n`).join('');
const at = (minutes: number, topic = 'a') => ({
  topic,
  data: minutes,
  time: new Date(START + minutes * MINUTE),
});
const app = (body: string) => `export default async function (bus: any) { ${body} }`;
const COUNT_ALL = app(`bus.on('*', () => {}, { name: 'all' });`);

function start(recording: string | Uint8Array, module: string, ...flags: string[]) {
  const folder = folderWith({ 'events.jsonl': recording, 'app.ts': module });
  return startCommand(['replay', 'events.jsonl', '--app', 'app.ts', ...flags], folder);
}

async function replayJson(recording: string | Uint8Array, module: string, ...flags: string[]) {
  const result = await start(recording, module, '--json', ...flags).ended;
  const stats = JSON.parse(result.stdout);
  const outcomes = Object.fromEntries(stats.listeners.map((each: any) => [each.name, each.outcomes]));
  return { ...result, stats, outcomes };
}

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

describe('in real time', () => {
  it('drops for drop_newest and loses nothing for block', async () => {
    const { code, outcomes } = await replayJson(
      lines(...Array.from({ length: 50 }, (_, minute) => at(minute))),
      app(`
        let open; const opened = new Promise((resolve) => (open = resolve));
        bus.on('a', () => opened, { name: 'keep' });
        bus.on('a', () => opened, { name: 'shed', backpressure: 'drop_newest' });
        bus.observe('a').subscribe((e) => e.data === 49 && open());`),
      ...['--speed', 'max', '--slots', '2'],
    );
    expect(outcomes).toEqual({ keep: { handled: 50 }, shed: { handled: 1, backpressureDropped: 49 } });
    expect(code).toBe(0);
  });

  it('drains on Ctrl-C, and still prints the table', async () => {
    const run = start(
      lines(at(0), at(600)),
      app(
        `bus.on('a', () => new Promise((done) => { process.once('SIGINT', done); console.log('busy'); }), { name: 'slow' });`,
      ),
      ...['--speed', '1'],
    );
    await run.printed('stdout', 'busy');
    run.child.kill('SIGINT');
    const { code, stdout } = await run.ended;
    expect(stdout).toMatch(/slow\W+a\W+block\W+parallel\W+1\W+1\W/);
    expect(code).toBe(130);
  });
});

describe('input', () => {
  it('takes a BOM, CRLF, blank lines and no final line end', async () => {
    const text = `\uFEFF${lines(at(0))}\n  \n${lines(at(1), at(2)).trim()}`.replaceAll('\n', '\r\n');
    expect(await replayJson(text, COUNT_ALL)).toMatchObject({
      code: 0,
      stderr: '',
      outcomes: { all: { handled: 3 } },
    });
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

  it('refuses a line over 16 MB', async () => {
    const { code, stderr, outcomes } = await replayJson(
      lines(at(0), { topic: 'a', data: 'x'.repeat(2 ** 24) }),
      COUNT_ALL,
    );
    expect(stderr).toContain('events.jsonl:2: the line is over 16 MB');
    expect(outcomes).toEqual({ all: { handled: 1 } });
    expect(code).toBe(1);
  });

  it('streams standard input, and stops reading it at Ctrl-C', async () => {
    const folder = folderWith({
      'app.js': `export default (bus) => { bus.on('*', (e) => console.log('saw', e.data)); };`,
    });
    const run = startCommand(['replay', '-', '--app', 'app.js'], folder);
    run.child.stdin.write(lines(at(7)));
    await run.printed('stdout', 'saw 7');
    run.child.kill('SIGINT');
    expect(await run.ended).toMatchObject({ code: 130, stdout: expect.stringContaining('1 event\n') });
  });

  it.each([
    [['missing.jsonl', '--app', 'app.ts'], 'missing.jsonl cannot be read'],
    [['events.jsonl', '--app', 'missing.ts'], 'missing.ts: no such module'],
    [['events.jsonl', '--app', 'number.ts'], 'the default export must be'],
    [['events.jsonl', '--app', 'class.ts'], 'must be a class that extends App'],
    [['events.jsonl', '--app', 'object.ts'], 'the default export failed: {"code":7}'],
    [['events.jsonl', '--app', 'several.ts'], 'the default export failed: one; two'],
    [['events.jsonl', '--app', 'stuck.ts'], 'awaits something that never comes'],
    [['events.jsonl', '--app', 'endless.ts'], 'it never returned'],
    [['events.jsonl', '--app', 'app.ts', '--slots', '0'], '--slots'],
    [['events.jsonl', '--app', 'app.ts', '--speed', 'fast'], '--speed'],
  ])('names the cause for %j', async (args, cause) => {
    const folder = folderWith({
      'events.jsonl': lines(at(0)),
      'app.ts': COUNT_ALL,
      'stuck.ts': `await new Promise(() => {}); ${COUNT_ALL}`,
      'number.ts': 'export default 1',
      'class.ts': 'export default class Plain { onInitialize() {} }',
      'object.ts': app('throw Object.assign(Object.create(null), { code: 7 });'),
      'several.ts': app(`throw new AggregateError([new Error('one'), new Error('two')]);`),
      'endless.ts': app(`for await (const item of bus.stream('*')) console.log(item);`),
    });
    const result = await startCommand(['replay', ...args], folder).ended;
    expect(result).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining(cause) });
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

it('warns of a module that listens on a bus of its own, and not of one whose listener has left', async () => {
  const own = `import { createBus } from 'headgate'; ${app(`createBus().on('a', () => {});`)}`;
  expect(await replayJson(lines(at(0)), own)).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('warning: the module has no listener'),
  });
  expect((await replayJson(lines(at(0)), app(`bus.on('a', () => {}, { once: true });`))).stderr).toBe('');
});

it('reports an error that no handler returned, plays on, and exits with 1', async () => {
  const { code, stderr, outcomes } = await replayJson(
    lines(...Array.from({ length: 7 }, (_, minute) => at(minute))),
    app(`bus.on('a', () => { Promise.reject(new Error('forgotten')); }, { name: 'careless' });`),
  );
  expect(stderr).toMatch(/nobody awaited has failed: Error: forgotten[^]*2 more errors went uncaught/);
  expect(outcomes).toEqual({ careless: { handled: 7 } });
  expect(code).toBe(1);
});
