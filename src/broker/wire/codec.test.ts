import { runInNewContext } from 'node:vm';
import { CloudEvent, Kafka } from 'cloudevents';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { decode, encode } from './codec.js';

const settings = { source: 'shop', maxEventBytes: 10_000 };
const write = (data: unknown, more = {}) => encode({ topic: 't', id: '1', time: 5, data, ...more }, settings);
const read = (text: string) => decode(new TextEncoder().encode(text), () => 99);
const foreign = (more: object) =>
  JSON.stringify({ specversion: '1.0', id: '1', source: 's', type: 't', ...more });

describe('encode', () => {
  it('writes CloudEvents 1.0, which every later release must still read', () => {
    const event = {
      topic: 'order.placed',
      id: 'a-1',
      time: 1500,
      data: { n: 1 },
      extensions: { traceparent: 'x' },
    };
    const stored =
      '{"specversion":"1.0","id":"a-1","source":"shop","type":"order.placed","time":"1970-01-01T00:00:01.500Z",' +
      '"datacontenttype":"application/json","partitionkey":"k","data":{"n":1},"traceparent":"x"}';
    expect(encode({ ...event, key: 'k' }, settings)).toBe(stored);
    expect(read(stored)).toEqual({ ...event, key: 'k', source: 'shop', datacontenttype: 'application/json' });
  });

  it.each([
    ['urn:shop:1', 'urn:shop:1'],
    ['https://[::1]:80/a%20b?c#d', 'https://[::1]:80/a%20b?c#d'],
    ['/shops/Zoë & Co', '/shops/Zo%C3%AB%20&%20Co'],
    ['10.0.0.1:80', '10.0.0.1%3A80'],
    ['100%', '100%25'],
  ])('writes the source %s as a URI reference', (source, written) => {
    expect(JSON.parse(write(1, { source })).source).toBe(written);
  });

  it('writes what the official SDK accepts, whatever the source', () => {
    const unit = fc.constantFrom(...'aZ1:/?#[]@% .é"\\'.split(''), '//', '%20', 'http://');
    fc.assert(
      fc.property(fc.string({ unit, minLength: 1 }), (source) =>
        new CloudEvent(JSON.parse(write(1, { source }))).validate(),
      ),
      { seed: 1, numRuns: 2000 },
    );
  });

  it('gives back whatever it accepts', () => {
    // JSON has one zero.
    expect.addEqualityTesters([(a, b) => (a === 0 && b === 0) || undefined]);
    const anything = fc.anything({ withBigInt: true, withDate: true, withMap: true, withSparseArray: true });
    fc.assert(
      fc.property(anything, (data) => {
        let text;
        try {
          text = write(data);
        } catch (error) {
          expect(String(error)).toMatch(/JSON cannot carry|maxEventBytes/);
          return;
        }
        expect(read(text).data).toEqual(data);
      }),
      { seed: 1, numRuns: 300 },
    );
  });

  const circle: Record<string, unknown> = {};
  circle.self = circle;
  it.each([
    [{ total: 1n }, 'data.total is a bigint'],
    [{ lines: [{ price: NaN }] }, 'data.lines[0].price is NaN'],
    [-Infinity, 'data is -Infinity'],
    [{ at: new Date() }, 'data.at is an instance of Date'],
    [new Map(), 'data is an instance of Map'],
    [Buffer.from('a'), 'data is an instance of Buffer'],
    [{ toJSON: () => 1 }, 'data.toJSON is a function'],
    [[Symbol()], 'data[0] is a symbol'],
    [[undefined], 'data[0] is undefined'],
    [circle, 'data.self is a circular reference'],
    [JSON.parse('['.repeat(5000) + ']'.repeat(5000)), 'is nested more than 1,000 deep'],
  ])('refuses what JSON cannot carry: %#', (data, cause) => {
    expect(() => write(data)).toThrow(`${cause}, which JSON cannot carry`);
  });

  it('takes no data, absent properties, shared parts, and objects of another realm or none', () => {
    const part = Object.assign(Object.create(null), { a: 1 });
    expect(read(write(undefined)).data).toBeUndefined();
    expect(read(write([part, part, { b: undefined }, runInNewContext('({})')])).data).toEqual([
      { a: 1 },
      { a: 1 },
      {},
      {},
    ]);
  });

  it('measures the whole event, in bytes', () => {
    const room = settings.maxEventBytes - write('').length;
    expect(write('x'.repeat(room))).toHaveLength(settings.maxEventBytes);
    expect(() => write('x'.repeat(room - 1) + 'é')).toThrow('over maxEventBytes, which is 10000');
  });

  it('refuses data that would be vast without writing it out', () => {
    let data: unknown = 0;
    for (let level = 0; level < 60; level++) data = { left: data, right: data };
    expect(() => write(data)).toThrow(RangeError);
  });

  it.each([{ id: 'forged' }, { 'Trace-Id': 'x' }, { count: 1 }])('refuses the extension %j', (extensions) => {
    expect(() => write(1, { extensions })).toThrow(/the extension '/);
  });
});

describe('decode', () => {
  it('reads the optional parts of a foreign event', () => {
    const text = foreign({ data_base64: 'AP8=', subject: 'a', rank: 3, sampled: true, none: null });
    expect(read(`\ufeff${text}`)).toEqual({
      topic: 't',
      id: '1',
      time: 99,
      source: 's',
      data: new Uint8Array([0, 255]),
      extensions: { subject: 'a', rank: '3', sampled: 'true' },
    });
  });

  it.each([
    ['2016-12-31T23:59:60Z', '2016-12-31T23:59:59.999Z'],
    ['2024-02-29t01:02:03.456789z', '2024-02-29T01:02:03.456Z'],
    ['2026-01-31 00:30:00+01:00', '2026-01-30T23:30:00.000Z'],
  ])('reads the time %s', (time, meant) => {
    expect(read(foreign({ time })).time).toBe(Date.parse(meant));
  });

  it.each(['1', '2026-01-02', '2026-01-02T03:04:05', '2026-02-30T00:00:00Z', '2026-01-02T24:00:00Z'])(
    'refuses the time %s',
    (time) => expect(() => read(foreign({ time }))).toThrow("'time' must be an RFC 3339 timestamp"),
  );

  const withHeaders = (text: string, headers: Record<string, string>) =>
    decode(new TextEncoder().encode(text), () => 99, headers);

  it("reads the official SDK's binary mode", () => {
    const sent = { id: '7', source: '/shop', datacontenttype: 'application/json', data: { n: 1 } };
    const { value, headers } = Kafka.binary(new CloudEvent({ ...sent, type: 'sale', tenant: 'a' })) as any;
    expect(withHeaders(JSON.stringify(value), headers)).toMatchObject({
      ...sent,
      topic: 'sale',
      extensions: { tenant: 'a' },
    });
  });

  it.each([
    ['ce_', 'application/vnd.shop+json; charset=utf-8', '[1]', [1]],
    ['ce-', 'text/plain', '[1]', '[1]'],
    ['cloudEvents_', 'application/avro', '1', new Uint8Array([49])],
    ['cloudEvents:', 'text/plain; charset=latin1', '1', new Uint8Array([49])],
    ['ce_', 'application/json', '', undefined],
  ])('reads binary mode with headers like %sid and the type %s', (prefix, datacontenttype, body, data) => {
    const attributes = Object.entries(JSON.parse(foreign({}))).map(([name, value]) => [prefix + name, value]);
    const headers = { ...Object.fromEntries(attributes), 'Content-Type': datacontenttype };
    expect(withHeaders(body, headers)).toEqual({
      topic: 't',
      id: '1',
      time: 99,
      source: 's',
      datacontenttype,
      data,
    });
  });

  it('takes a trace context from the headers, unless the event has its own', () => {
    const headers = { traceparent: 'outer', tracestate: 'a=1', other: 'x' };
    expect(withHeaders(foreign({}), headers).extensions).toEqual({ traceparent: 'outer', tracestate: 'a=1' });
    expect(withHeaders(foreign({ traceparent: 'own' }), headers).extensions).toEqual({ traceparent: 'own' });
  });

  it.each([
    ['null', /specversion/],
    ['{"specversion":', /JSON/],
    [foreign({ specversion: '0.3' }), /specversion/],
    [foreign({ id: 7 }), /'id'/],
    [foreign({ type: '' }), /'type'/],
    [foreign({ source: undefined }), /'source'/],
    [foreign({ time: 'noon' }), /'time'/],
    [foreign({ data: 1, data_base64: 'AA==' }), /excludes/],
  ])('refuses %s', (text, cause) => {
    expect(() => read(text)).toThrow(cause);
  });
});
