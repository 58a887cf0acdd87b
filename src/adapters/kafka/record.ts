import type { RawMessage } from '../../broker/adapter.js';
import type { KafkaMessage } from './driver.js';

export interface KafkaRecord {
  readonly topic: string;
  readonly partition?: number | undefined;
  readonly key: string | Buffer | null;
  readonly value: Buffer | null;
  readonly headers: Record<string, string>[];
}

/** Our own headers, each of which is written with `headgate-` before its name. */
export interface Marks {
  /** The one group that the record is for. Earlier releases wrote it on a replay. */
  group?: string | undefined;
  note?: string | undefined;
  /** Of a dead letter, whose record has a key of its own: the message's. */
  key?: string | undefined;
  /** Of a dead letter that was split: how many records before it hold its body, and on those, whose they are. */
  parts?: string | undefined;
  'part-of'?: string | undefined;
}

const PREFIX = 'headgate-';
const STRUCTURED = 'application/cloudevents+json';

export function readRecord({ value, key, headers: list = [] }: KafkaMessage): RawMessage & { marks: Marks } {
  const marks: Record<string, string> = {};
  let headers: Record<string, string> | undefined;
  for (const header of list) {
    for (const name in header) {
      const text = header[name]?.toString() ?? '';
      if (name.startsWith(PREFIX)) marks[name.slice(PREFIX.length)] = text;
      else if (name !== 'content-type' || text !== STRUCTURED) (headers ??= {})[name] = text;
    }
  }
  return { body: value ?? new Uint8Array(), key: key?.toString(), headers, marks };
}

/** A message with headers of its own may be in binary mode, which the content type of our own would deny. */
export function writeHeaders(headers: RawMessage['headers'], marks: Marks): Record<string, string>[] {
  const list = Object.entries(headers ?? { 'content-type': STRUCTURED }).map(([name, text]) => ({
    [name]: text,
  }));
  for (const [name, text] of Object.entries(marks) as [string, string | undefined][]) {
    if (text !== undefined) list.push({ [PREFIX + name]: text });
  }
  return list;
}

/** The driver chooses the partition, by the key. */
export const writeRecord = (
  topic: string,
  { body, key, headers }: RawMessage,
  marks: Marks,
): KafkaRecord => ({
  topic,
  key: key ?? null,
  value: Buffer.from(body.buffer, body.byteOffset, body.length),
  headers: writeHeaders(headers, marks),
});
