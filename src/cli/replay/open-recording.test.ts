import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { folderWith } from '../../../test/support/command.js';
import { openRecording } from './open-recording.js';

async function read(content: string | Uint8Array, name = 'history.csv') {
  const bad: string[] = [];
  const warnings: string[] = [];
  const file = join(folderWith({ [name]: content }), name);
  const recording = await openRecording(file, new AbortController().signal, {
    badLine: (message) => bad.push(message),
    warn: (message) => warnings.push(message),
  });
  const events: any[] = [];
  for await (const event of recording.events) events.push(event);
  const told = events.map(
    ({ time, topic, data }) =>
      `${time && new Date(time).toISOString().slice(5, 16)} ${topic} ${data?.oldState?.state}>${data?.newState?.state}`,
  );
  return { bad, warnings, events, told, starting: recording.startingStates.map(({ state }) => state) };
}

const CLEAN = `entity_id,state,last_changed
light.a,off,2025-02-12T00:00:00.000Z
light.a,on,2025-02-13T15:30:00.000Z
sensor.t,20.5,2025-02-12T00:00:00.000Z
sensor.t,21.25,2025-02-12T09:05:00.000Z
`;
const dates = (spell: (day: string, hour: string, minute: string) => string) =>
  CLEAN.replace(/2025-02-(\d\d)T(\d\d):(\d\d):00.000Z/g, (_, day, hour, minute) => spell(day, hour, minute));
const twelveHour = (hour: string, minute: string) =>
  `${+hour % 12 || 12}:${minute} ${+hour < 12 ? 'AM' : 'PM'}`;
const [header, ...rows] = CLEAN.trim().split('\n');

describe('a history', () => {
  it.each(
    Object.entries({
      clean: CLEAN,
      'a BOM and CRLF': `\uFEFF${CLEAN.replaceAll('\n', '\r\n')}`,
      CR: CLEAN.replaceAll('\n', '\r'),
      'semicolons and decimal commas': `sep=;\n${CLEAN.replaceAll(',', ';').replace(/;(2\d)\./g, ';$1,')}`,
      tabs: CLEAN.replaceAll(',', '\t'),
      'quotes and spaces': CLEAN.replace(/[^,\n]+/g, ' "$&"'),
      'another header case': CLEAN.replace(header!, 'Entity ID,STATE,Last_Changed'),
      'empty rows and a title': `My house\n\n${CLEAN.replaceAll('\n', '\n,,\n\n')}`,
      'the newest row first': [header, rows[1], rows[0], rows[3], rows[2]].join('\n'),
      'two downloads joined': [header, rows[0], rows[1], header, rows[2], rows[3]].join('\n'),
      'a space and no zone': dates((d, h, m) => `2025-02-${d} ${h}:${m}:00`),
      'an offset': dates((d, h, m) => `2025-02-${d} ${+h + 1}:${m}:00+01:00`),
      'the day first': dates((d, h, m) => `${d}/02/2025 ${h}:${m}`),
      'the month first': dates((d, h, m) => `2/${d}/25 ${twelveHour(h, m)}`),
      dots: dates((d, h, m) => `${d}.02.2025 ${h}:${m}`),
      'month names': dates((d, h, m) => `"Feb ${d}, 2025, ${twelveHour(h, m)}"`),
      'at and p.m.': dates(
        (d, h, m) => `"February ${d}, 2025 at ${twelveHour(h, m).replace(/(.)M/, '$1.m.')}"`,
      ),
      "JavaScript's dates": dates(
        (d, h, m) =>
          `${d === '12' ? 'Wed' : 'Thu'} Feb ${d} 2025 ${+h + 1}:${m}:00 GMT+0100 (Central European Standard Time)`,
      ),
      'Unix time': dates((d, h, m) => String(Date.UTC(2025, 1, +d, +h, +m) / 1000)),
    }),
  )('gives the same with %s', async (_, text) => {
    expect(await read(text)).toMatchObject({
      bad: [],
      starting: ['off', '20.5'],
      told: [
        '02-12T09:05 hass.state_changed.sensor.t 20.5>21.25',
        '02-13T15:30 hass.state_changed.light.a off>on',
      ],
    });
  });

  it('is recognised without its extension, and makes attributes of more columns', async () => {
    const text = `${header},temperature,hvac_action\n${rows[0]},19,idle\n${rows[1]},19.5,`;
    const { events } = await read(text, 'download');
    expect(events[0].data.oldState.attributes).toEqual({ temperature: 19, hvac_action: 'idle' });
    expect(events[0].data.newState.attributes).toEqual({ temperature: 19.5 });
  });

  it.each<[string | Uint8Array, RegExp]>([
    [
      dates((d, h, m) => `${+d - 9}/02/2025 ${h}:${m}`),
      /csv:2: the date is ambiguous: 2025-02-03 or 2025-03-02/,
    ],
    [
      `${header}\na.b,1,13/02/2025 1:00\na.b,2,02/14/2025 1:00`,
      /line 2 has the day first, and line 3 the month/,
    ],
    ['entity_id,state\na.b,1', /csv:1: last_changed is missing/],
    [`${header},State`, /state is there twice/],
    [rows.join('\n'), /no column is named entity_id/],
    [`${header}\na.b,"on,2025-02-12T00:00:00Z`, /not valid CSV: Quote Not Closed/],
    [Buffer.from(`\uFEFF${CLEAN}`, 'utf16le'), /is not UTF-8/],
  ])('stops at fault %# of the whole file', async (text, message) => {
    await expect(read(text)).rejects.toThrow(message);
  });

  it('reports each bad row with its line, and plays the others', async () => {
    const time = '2025-02-14T00:00:00Z';
    const { bad, told } = await read(`${CLEAN}\nsensor.t,1,yesterday\nsensor.t,21,5,${time}\nTotal,4,\n`);
    expect(bad).toEqual([
      expect.stringMatching(/csv:7: last_changed must be .*"yesterday"/),
      expect.stringMatching(/csv:8: the row has more cells/),
      expect.stringMatching(/csv:9: entity_id must be/),
    ]);
    expect(told).toHaveLength(2);
  });

  const semicolons = (...states: string[]) =>
    read(
      ['entity_id;state;last_changed', ...states.map((state) => `sensor.t;${state};2025-02-14 10:00`)].join(
        '\n',
      ),
    );

  it.each([
    ['1.029,5', '1029.5'],
    ['1\u00a0029,5', '1029.5'],
    ["1'029.5", '1029.5'],
    ['1,5E-05', '1.5E-05'],
    ['−3,5', '-3.5'],
    ['1.029', '1.029'],
    ['192.168.100.200', '192.168.100.200'],
    ['rain, then sun', 'rain, then sun'],
  ])('reads the state %s as %s', async (cell, state) => {
    expect(await semicolons(cell)).toMatchObject({ bad: [], starting: [state] });
  });

  it('does not guess at a point in a file that has decimal commas', async () => {
    const { bad, warnings, starting, told } = await semicolons('1.029', '0,125');
    expect([bad, warnings]).toEqual([[], [expect.stringMatching(/csv:2: "1.029" is ambiguous/)]]);
    expect([starting, told]).toEqual([['1.029'], [expect.stringContaining('1.029>0.125')]]);
  });

  async function statesOf(...cells: string[]) {
    const lines = cells.map((cell) => `sensor.t,${cell},2025-02-14T10:00:00.000Z`);
    const { bad, warnings, starting, events } = await read([header, ...lines].join('\n'));
    expect(bad).toEqual([]);
    return { warnings, states: [...starting, ...events.map(({ data }) => data.newState.state)] };
  }

  it.each([
    [['"52.37,4.89"', '"52.38,4.9"']],
    [['"255,0,0"', '"0,0"', 'unknown']],
    [['612 345 678', 'unavailable', '698 765 432']],
    [['612 345 678', 'withheld', '112']],
    [['single', '', 'single']],
    [[' padded ', 'Küche ☀', '007']],
  ])('takes the states %j as they stand', async (cells) => {
    expect(await statesOf(...cells)).toEqual({
      warnings: [],
      states: cells.map((cell) => cell.replaceAll('"', '')),
    });
  });

  it('reads respelt numbers of a sensor whose other states are plain, and warns of an unclear one', async () => {
    expect(await statesOf('998', 'unavailable', '1 029.5', '"21,5"', '"1,234"', '"1,235"')).toEqual({
      warnings: [expect.stringMatching(/csv:6: "1,234" is ambiguous/)],
      states: ['998', 'unavailable', '1029.5', '21.5', '1,234', '1,235'],
    });
  });

  it.each([
    [
      ['"1,029.67"', '"1,100.5"'],
      ['1029.67', '1100.5'],
    ],
    [
      ['998.5', '"1,029.67"', '"1,030"', '"1,234,567"'],
      ['998.5', '1029.67', '1030', '1234567'],
    ],
    [
      ['"1.029,67"', '"21,5"'],
      ['1029.67', '21.5'],
    ],
  ])('reads %j, which can be read only one way', async (cells, states) => {
    expect(await statesOf(...cells)).toEqual({ warnings: [], states });
  });

  it.each([
    [['310', '2.480', '350'], '2.480'],
    [['310', '2,480', '350'], '2,480'],
    [['20.5', '2.480'], undefined],
    [['20,5', '2,480'], undefined],
    [['1,250', '2,480'], undefined],
  ])('among %j in a semicolon file, names %s as ambiguous', async (cells, named) => {
    const { warnings } = await semicolons(...cells);
    expect(warnings).toEqual(named ? [expect.stringContaining(`csv:3: "${named}" is ambiguous`)] : []);
  });

  it('names a column that has only ambiguous numbers, and reads an attribute that is not', async () => {
    expect((await statesOf('"1,234"', '"1,250"')).warnings).toEqual([expect.stringContaining('"1,234"')]);
    expect((await statesOf('"1.029,67"', '1.030')).warnings).toEqual([expect.stringContaining('"1.030"')]);
    const { events } = await read(`${header},a,b\n${rows[0]}\n${rows[1]},"1,029.67","255,128"`);
    expect(events[0].data.newState.attributes).toEqual({ a: 1029.67, b: '255,128' });
  });

  it('lets an entity appear at its first row, if that is after the start', async () => {
    const { starting, told } = await read(`${CLEAN}lock.new,open,2025-02-15T12:00:00.000Z`);
    expect([starting, told.at(-1)]).toEqual([
      ['off', '20.5'],
      '02-15T12:00 hass.state_changed.lock.new undefined>open',
    ]);
  });

  it('keeps every row of a long file whole, and in its order among equal times', async () => {
    const cells = Array.from({ length: 10_000 }, (_, i) => `☀${i}`);
    expect((await statesOf(...cells)).states).toEqual(cells);
  });

  it('refuses an hour that a twelve-hour clock does not have', async () => {
    const { bad } = await read(`${header}\na.b,1,2025-02-14 19:30 AM`);
    expect(bad).toEqual([expect.stringContaining('19:30 AM')]);
  });
});

it.each<[object, RegExp[]]>([
  [{ data: 1, time: 1423666080 }, [/jsonl:1: "time" is read as milliseconds/]],
  [{ data: 1, timestamp: '2025-02-14T00:00:00Z' }, [/no "time", and the key "timestamp" is not read/]],
  [{ payload: 1, time: 0 }, [/no "data", and the key "payload" is not read/]],
  [{ data: 1, time: 1423666080000, source: 'hall' }, []],
  [{}, []],
])('plays JSON Lines with %j, and warns once if that looks like a mistake', async (keys, expected) => {
  const line = `${JSON.stringify({ topic: 'a', ...keys })}\n`;
  const { bad, warnings, events } = await read(line + line, 'e.jsonl');
  expect([bad, events.length]).toEqual([[], 2]);
  expect(warnings).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
});

describe('frames', () => {
  const state = (value: string | null) => value && { entity_id: 'light.a', state: value, attributes: {} };
  const frame = (event_type: string, data: object) => ({
    id: 3,
    type: 'event',
    event: { event_type, data, time_fired: '2025-02-12T09:05:00.123456+00:00' },
  });
  const change = (from: string | null, to: string | null) =>
    frame('state_changed', { entity_id: 'light.a', old_state: state(from), new_state: state(to) });
  const readFrames = (...frames: object[]) =>
    read(frames.map((each) => JSON.stringify(each)).join('\n'), 'f.jsonl');

  it('takes a whole session: the handshake, a snapshot, coalesced frames and null states', async () => {
    const { bad, starting, events } = await readFrames(
      { type: 'auth_ok' },
      { id: 2, type: 'result', success: true, result: [state('off')] },
      [change('off', null), { id: 4, type: 'pong' }, change(null, 'on')],
      frame('call_service', { domain: 'light', service: 'toggle', service_data: { entity_id: ['light.a'] } }),
    );
    expect([bad, starting]).toEqual([[], ['off']]);
    expect(events).toMatchObject([
      { time: Date.UTC(2025, 1, 12, 9, 5, 0, 123), data: { newState: null } },
      { data: { oldState: null, lastRealState: { state: 'off' } } },
      { topic: 'hass.call_service.light.toggle' },
    ]);
  });

  it('says once that subscribe_entities is not supported, and what to record', async () => {
    const short = (event: object) => ({ id: 3, type: 'event', event });
    const { bad } = await readFrames(short({ a: { 'light.a': { s: 'on' } } }), short({ r: ['light.a'] }));
    expect(bad).toEqual([expect.stringMatching(/subscribe_entities are not supported.*subscribe_events/)]);
  });

  it('reports a bad message, and keeps the others of its frame', async () => {
    const { bad, events } = await readFrames([frame('state_changed', {}), change('off', 'on')], {
      type: 'order',
    });
    expect(bad).toEqual([
      expect.stringContaining(':1: "entity_id"'),
      expect.stringContaining('the type "order"'),
    ]);
    expect(events).toHaveLength(1);
  });

  it.each<[string | Uint8Array, string]>([
    [JSON.stringify([change('off', 'on')], null, 2), 'one event a line'],
    ['{"topic":"a"}\r{"topic":"b"}\r', 'CR alone'],
    [Buffer.from('\uFEFF{"topic":"a"}', 'utf16le'), 'not UTF-8'],
  ])('names fault %# of the whole file once', async (text, message) => {
    await expect(read(text, 'f.jsonl')).rejects.toThrow(message);
  });
});
