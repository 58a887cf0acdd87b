// Each case starts a process, so the rarer ones are here.
import { describe, expect, it } from 'vitest';
import { folderWith, startCommand } from '../support/command.js';
import { app, at, COUNT_ALL, lines, replayJson, start } from './replay-support.js';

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
