import { isObject } from '../../support/check.js';
import type { BusEvent } from '../events.js';
import { decode } from './codec.js';
import type { StoredLetter } from './transport.js';

/** A message that a group gave up on. */
export interface DeadLetter {
  /** The event's id, or one made up for a message that is no event. */
  readonly id: string;
  /** Absent if the message cannot be decoded. */
  readonly event?: BusEvent;
  /** The partition key. */
  readonly key?: string;
  /** The message, byte for byte. */
  readonly body: Uint8Array;
  /** Each listener that failed on the last delivery, with its error's message. */
  readonly error: string;
  readonly attempts: number;
  /** When it was given up. */
  readonly time: number;
}

/** Notes are stored. A later version may add fields, and must keep the meaning of these. */
export function writeNote(error: string, attempts: number, time: number): string {
  const id = Array.from(crypto.getRandomValues(new Uint32Array(2)), (word) => word.toString(36)).join('');
  return JSON.stringify({ version: 1, id, error: error.slice(0, 2000), attempts, time });
}

function orNothing<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

/** Never throws: something that another program left among the dead letters must not hide the rest. */
export function readLetter({ body, note }: StoredLetter): DeadLetter {
  const parsed = orNothing((): unknown => JSON.parse(note));
  const fields = isObject(parsed) ? parsed : {};
  const time = typeof fields.time === 'number' ? fields.time : 0;
  const { event, key } = orNothing(() => decode(body, () => time)) ?? {};
  return {
    id: event?.id ?? (typeof fields.id === 'string' ? fields.id : 'unknown'),
    ...(event && { event }),
    ...(key !== undefined && { key }),
    body,
    error: typeof fields.error === 'string' ? fields.error : 'No error was recorded',
    attempts: typeof fields.attempts === 'number' ? fields.attempts : 0,
    time,
  };
}
