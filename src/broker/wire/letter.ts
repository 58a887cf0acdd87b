import { isObject } from '../../support/check.js';
import { messageOf } from '../../support/message-of.js';
import type { BusEvent } from '../../bus/events.js';
import { decode } from './codec.js';
import { isListenerId, type ListenerId } from './note.js';
import type { RawMessage, StoredLetter } from '../adapter.js';

/** A message that a group gave up on. */
export interface DeadLetter {
  /** The event's id, or else `letterId`. */
  readonly id: string;
  /** Unique to the letter. An event has one letter for each listener that gave it up. */
  readonly letterId: string;
  /** Absent if the message cannot be decoded. */
  readonly event?: BusEvent;
  /** The partition key. */
  readonly key?: string;
  /** The headers that the producer gave the message. */
  readonly headers?: Readonly<Record<string, string>>;
  /** The message, byte for byte. */
  readonly body: Uint8Array;
  /** The listener that failed, which a replay goes to. */
  readonly listener?: ListenerId;
  /** The listener's name with its error's message, or what is wrong with the message. */
  readonly error: string;
  readonly stack?: string;
  /** The errors behind that one, outermost first, each with its stack if it has one. */
  readonly causes?: readonly string[];
  readonly attempts: number;
  /** When it was given up. */
  readonly time: number;
}

/** Why a message is given up. */
export interface Failure {
  readonly error: string;
  /** What was thrown. */
  readonly cause?: unknown;
  readonly listener?: ListenerId | undefined;
  /** As in a lane's note, so that a replay finds the same listener. */
  readonly namesakes?: string | undefined;
  readonly attempts: number;
  readonly time: number;
}

const MAX_NOTE_BYTES = 16_000;
const MAX_TEXT_LENGTH = 2000;
const MAX_CAUSES = 5;

function orNothing<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

const isText = (value: unknown): value is string => typeof value === 'string';

/** Anything can be thrown, even an object whose getters throw. */
const propertyOf = (error: unknown, name: string): unknown =>
  orNothing(() => (isObject(error) ? error[name] : undefined));

function causesOf(thrown: unknown): unknown[] {
  const found = new Set([thrown]);
  for (const error of found) {
    const parts = propertyOf(error, 'errors');
    for (const cause of [propertyOf(error, 'cause'), ...(Array.isArray(parts) ? (parts as unknown[]) : [])]) {
      if (cause !== undefined && found.size <= MAX_CAUSES) found.add(cause);
    }
  }
  return [...found].slice(1);
}

/** Some runtimes leave the message out of the stack. */
function describe(error: unknown): string {
  const [message, stack] = [messageOf(error), propertyOf(error, 'stack')];
  if (!isText(stack)) return message;
  return stack.includes(message) ? stack : `${message}\n${stack}`;
}

/** Notes are stored. A later version may add fields, and must keep the meaning of these. */
export function writeLetter(
  { body, key, headers }: RawMessage,
  { error, cause, listener, namesakes, attempts, time }: Failure,
  redact: (text: string) => string,
): StoredLetter {
  const id = Array.from(crypto.getRandomValues(new Uint32Array(2)), (word) => word.toString(36)).join('');
  const stack = propertyOf(cause, 'stack');
  const causes = causesOf(cause).map(describe);
  for (let length = MAX_TEXT_LENGTH; ; length >>= 1) {
    const cut = (text: string, max = length): string => redact(text).slice(0, max);
    const note = JSON.stringify({
      version: 1,
      id,
      error: cut(error, MAX_TEXT_LENGTH),
      attempts,
      time,
      listener,
      namesakes,
      ...(isText(stack) && { stack: cut(stack) }),
      ...(causes.length > 0 && { causes: causes.map((text) => cut(text)) }),
    });
    if (length === 0 || new TextEncoder().encode(note).length <= MAX_NOTE_BYTES)
      return { body, key, headers, note };
  }
}

/** Never throws: something that another program left among the dead letters must not hide the rest. */
export function readLetter(stored: StoredLetter): DeadLetter {
  const { body, headers } = stored;
  const parsed = orNothing((): unknown => JSON.parse(stored.note));
  const { id, listener, error, stack, causes, attempts, ...fields } = isObject(parsed) ? parsed : {};
  const time = typeof fields.time === 'number' ? fields.time : 0;
  const event = orNothing(() => decode(body, () => time, headers, stored.key));
  const key = stored.key ?? event?.key;
  const letterId = isText(id) ? id : 'unknown';
  return {
    id: event?.id ?? letterId,
    letterId,
    ...(event && { event }),
    ...(key !== undefined && { key }),
    ...(headers && { headers }),
    body,
    ...(isListenerId(listener) && { listener }),
    error: isText(error) ? error : 'No error was recorded',
    ...(isText(stack) && { stack }),
    ...(Array.isArray(causes) && { causes: causes.filter(isText) }),
    attempts: typeof attempts === 'number' ? attempts : 0,
    time,
  };
}
