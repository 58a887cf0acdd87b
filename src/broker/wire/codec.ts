import { isObject } from '../../support/check.js';
import type { BusEvent } from '../../bus/events.js';
import { asUriReference, parseTimestamp } from './attributes.js';
import { binaryEnvelope } from './binary-mode.js';
import { jsonFlaw } from './json-check.js';
import type { Settings } from '../options.js';

/** The attributes that the codec itself reads or writes. Any other is one of `event.extensions`. */
const OWN = new Set([
  'specversion',
  'id',
  'source',
  'type',
  'time',
  'datacontenttype',
  'data',
  'data_base64',
  'partitionkey',
]);

const encoder = new TextEncoder();
const decoder = new TextDecoder('utf-8', { fatal: true });

/** Formatting or parsing a date costs as much as the rest of a small event, and a burst shares its millisecond. */
function rememberingLatest<In, Out>(convert: (input: In) => Out): (input: In) => Out {
  let latest: { input: In; output: Out } | undefined;
  return (input) => {
    if (!latest || latest.input !== input) latest = { input, output: convert(input) };
    return latest.output;
  };
}

const writeTime = rememberingLatest((time: number) => new Date(time).toISOString());
const readTime = rememberingLatest(parseTimestamp);
const writeSource = rememberingLatest(asUriReference);

/** Instrumented clients put the trace context in the broker's headers, beside the event. */
const TRACE_HEADERS = ['traceparent', 'tracestate', 'baggage'];

/** Writes an event as CloudEvents 1.0 JSON, or throws the reason why it cannot travel. */
export function encode(
  event: BusEvent,
  { source, maxEventBytes }: Pick<Settings, 'source' | 'maxEventBytes'>,
): string {
  const { topic, data, extensions } = event;
  const tooLarge = (): Error =>
    new RangeError(`Cannot publish '${topic}': the event is over maxEventBytes, which is ${maxEventBytes}`);

  const flaw = jsonFlaw(data, maxEventBytes);
  if (flaw === 'too large') throw tooLarge();
  if (flaw) throw new TypeError(`Cannot publish '${topic}': ${flaw}, which JSON cannot carry`);
  for (const name in extensions) {
    if (OWN.has(name) || !/^[a-z0-9]+$/.test(name) || typeof extensions[name] !== 'string') {
      throw new TypeError(
        `Cannot publish '${topic}': the extension '${name}' must be a string, with a name of lower-case ` +
          'letters and digits that CloudEvents does not use',
      );
    }
  }

  const body = JSON.stringify({
    specversion: '1.0',
    id: event.id,
    source: writeSource(event.source ?? source),
    type: topic,
    time: writeTime(event.time),
    datacontenttype: 'application/json',
    partitionkey: event.key,
    data,
    ...extensions,
  });
  // A UTF-16 unit takes at most three bytes, so most events need no measuring.
  if (body.length * 3 > maxEventBytes && encoder.encode(body).length > maxEventBytes) throw tooLarge();
  return body;
}

function required(envelope: Record<string, unknown>, name: string): string {
  const value = envelope[name];
  if (typeof value === 'string' && value !== '') return value;
  throw new Error(`'${name}' must be a non-empty string`);
}

function dataOf(envelope: Record<string, unknown>): unknown {
  const { data, data_base64: base64 } = envelope;
  if (base64 === undefined || base64 === null) return data;
  if (data !== undefined || typeof base64 !== 'string') {
    throw new Error("'data_base64' must be a string, and excludes 'data'");
  }
  return Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
}

/** Reads a CloudEvent from any producer, in JSON or binary mode, or throws. `now` is the time of one that has none. */
export function decode(
  body: Uint8Array,
  now: () => number,
  headers?: Readonly<Record<string, string>>,
  brokerKey?: string,
): BusEvent {
  const envelope: unknown = (headers && binaryEnvelope(body, headers)) ?? JSON.parse(decoder.decode(body));
  if (!isObject(envelope) || envelope.specversion !== '1.0') throw new Error(`'specversion' must be "1.0"`);
  const time = (envelope.time ?? null) === null ? now() : readTime(required(envelope, 'time'));
  if (Number.isNaN(time)) throw new Error("'time' must be an RFC 3339 timestamp");
  // The three belong together, so an event that has a trace of its own keeps the whole of it.
  if (headers && envelope.traceparent === undefined) {
    for (const name of TRACE_HEADERS) envelope[name] ??= headers[name] ?? null;
  }

  const { datacontenttype, partitionkey } = envelope;
  const event: { -readonly [Name in keyof BusEvent]: BusEvent[Name] } = {
    topic: required(envelope, 'type'),
    data: dataOf(envelope),
    id: required(envelope, 'id'),
    time,
    source: required(envelope, 'source'),
  };
  const key = brokerKey ?? partitionkey;
  if (typeof key === 'string') event.key = key;
  if (typeof datacontenttype === 'string') event.datacontenttype = datacontenttype;
  for (const name in envelope) {
    const value = envelope[name];
    if (OWN.has(name) || typeof value === 'object') continue;
    (event.extensions ??= {})[name] = String(value as string | number | boolean);
  }
  return event;
}
