import type { Message, Options } from 'amqplib';
import type { RawMessage } from '../../../broker/adapter.js';

const STRUCTURED = 'application/cloudevents+json';

/** Ours, the broker's, and those that make it route a copy. */
const NOT_THE_PRODUCERS = /^(headgate-|x-(first-|last-)?death|x-(delivery|acquired)-count$|B?CC$)/;

export interface Content extends RawMessage {
  readonly note?: string | undefined;
  readonly onlyFor?: string | undefined;
  /** Of a copy: how often the messages that it replaces were delivered and came back. */
  readonly returns?: number;
  /** Text that sorts the messages of a lane into the order in which they were written. */
  readonly place?: string | undefined;
  /** The ordered lanes that the sorter has copied it to. */
  readonly copiedTo?: readonly string[] | undefined;
}

function asText(value: unknown): string {
  if (typeof value === 'string' || Buffer.isBuffer(value)) return value.toString();
  const typed = value as { '!'?: string; value: number };
  return typed['!'] === 'timestamp' ? new Date(typed.value * 1000).toJSON() : JSON.stringify(value);
}

const ifText = (value: unknown): string | undefined => (typeof value === 'string' ? value : undefined);

export function readMessage({ content: body, properties }: Message): Content {
  const all: Record<string, unknown> = properties.headers ?? {};
  let headers: Record<string, string> | undefined;
  for (const name in all) {
    if (!NOT_THE_PRODUCERS.test(name) && all[name] !== null) (headers ??= {})[name] = asText(all[name]);
  }
  const contentType: unknown = properties.contentType;
  if (typeof contentType === 'string' && contentType !== STRUCTURED)
    (headers ??= {})['content-type'] = contentType;
  const returns = all['headgate-returns'];
  return {
    body,
    headers,
    note: ifText(all['headgate-note']),
    onlyFor: ifText(all['headgate-group']),
    returns: typeof returns === 'number' ? returns : 0,
    place: ifText(all['headgate-place']),
    copiedTo: ifText(all['headgate-copied-to'])?.split(' '),
  };
}

/** How often the queue that it came from has taken it back. */
export function returnsOf({ fields, properties }: Message): number {
  const count: unknown = properties.headers?.['x-delivery-count'];
  // On a first delivery the header can only be the publisher's, as after a shovel.
  return fields.redelivered && typeof count === 'number' ? count : 0;
}

export function propertiesOf({ headers, note, onlyFor, returns, place, copiedTo }: Content): Options.Publish {
  // A message with headers of its own may be in binary mode, which the type of our own would deny.
  const { 'content-type': contentType, ...others } = headers ?? { 'content-type': STRUCTURED };
  return {
    contentType,
    headers: {
      ...others,
      ...(note !== undefined && { 'headgate-note': note }),
      ...(onlyFor !== undefined && { 'headgate-group': onlyFor }),
      ...(returns && { 'headgate-returns': returns }),
      ...(place && { 'headgate-place': place }),
      ...(copiedTo?.length && { 'headgate-copied-to': copiedTo.join(' ') }),
    },
  };
}
