import type { RawMessage, StoredMessage } from '../../broker/adapter.js';

/** An entry as Redis gives it. Its fields are a list: name, value, name, value. */
export type Entry = [id: Buffer, fields: Buffer[]];

interface Content extends RawMessage {
  readonly note?: string | undefined;
  readonly onlyFor?: string | undefined;
}

/**
 * Any field but `event`, `group` and `note` is a header. An entry without an `event` is kept as a JSON list
 * of its fields, which makes a dead letter.
 */
export function readFields(fields: Buffer[]): Content {
  let body: Buffer | undefined;
  let note: string | undefined;
  let onlyFor: string | undefined;
  let headers: Record<string, string> | undefined;
  for (let index = 0; index < fields.length; index += 2) {
    const name = fields[index]!.toString();
    const value = fields[index + 1]!;
    if (name === 'event') body ??= value;
    else if (name === 'note') note = value.toString();
    else if (name === 'group') onlyFor = value.toString();
    else (headers ??= {})[name] = value.toString();
  }
  if (!body) return { body: Buffer.from(JSON.stringify(fields.map(String))), note, onlyFor };
  return { body, headers, note, onlyFor };
}

export function writeFields({ body, headers = {}, note }: StoredMessage): (string | Buffer)[] {
  return ['event', Buffer.from(body), 'note', note, ...Object.entries(headers).flat()];
}
