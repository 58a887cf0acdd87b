import { isObject } from '../../support/check.js';
import { messageOf } from '../../support/message-of.js';
import { CommandError } from '../errors.js';
import { notUtf8, utf8 } from '../text.js';
import { Frames, isFrame } from './frames.js';
import type { Input } from './input.js';
import { readLines } from './lines.js';
import { quoted, type Complaints, type RecordedEvent, type Recording } from './recording.js';
import { parseJsonTime } from './times.js';

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`not valid JSON: ${messageOf(error)}`);
  }
}

function parseEvent(line: unknown): RecordedEvent {
  if (!isObject(line) || Array.isArray(line))
    throw new Error('each line must be one object: { topic, data, time? }, or a frame of Home Assistant');
  if (!('topic' in line) && 'type' in line)
    throw new Error(`there is no "topic", and no frame of Home Assistant has the type ${quoted(line.type)}`);
  if (typeof line.topic !== 'string' || line.topic === '')
    throw new Error('"topic" must be a non-empty string');
  return { topic: line.topic, data: line.data, time: parseJsonTime('time', line.time) };
}

/** A line that is valid, and yet looks like a mistake that would otherwise go unseen. */
function doubtAbout(line: Record<string, unknown>): string | undefined {
  const { time } = line;
  if (typeof time === 'number' && time >= 1e9 && time < 1e10) {
    return `"time" is read as milliseconds, so ${time} is in 1970. If it is in seconds, multiply it by 1000`;
  }
  if ('time' in line && 'data' in line) return undefined;
  const stray = Object.keys(line).find((key) => !['topic', 'data', 'time', 'id'].includes(key));
  const missing = 'data' in line ? 'time' : 'data';
  return stray && `there is no "${missing}", and the key ${quoted(stray)} is not read`;
}

/** Names a fault of the whole file once, where otherwise every line would be reported for its symptom. */
function checkLayout({ name, head }: Input): void {
  const text = head.toString().trimStart();
  if (head.subarray(0, 8).includes(0)) throw notUtf8(name);
  if (/^[[{]\s*\n/.test(text)) {
    throw new CommandError(`${name} spreads its JSON over many lines. Write one event a line, as jq -c does`);
  }
  if (!text.includes('\n') && /\}\r[[{]/.test(text)) {
    throw new CommandError(`${name} ends its lines with CR alone. Save it again with LF or CRLF`);
  }
}

/** Streams JSON Lines. Each line is an event of the bus, or a websocket frame of Home Assistant. */
export async function readJsonLines(input: Input, complaints: Complaints): Promise<Recording> {
  checkLayout(input);
  const frames = new Frames();
  let doubted = false;

  function readEvent(line: unknown, number: number): RecordedEvent {
    const event = parseEvent(line);
    const doubt = doubted ? undefined : doubtAbout(line as Record<string, unknown>);
    if (doubt) complaints.warn(`${input.name}:${number}: ${doubt}`);
    doubted ||= !!doubt;
    return event;
  }

  async function* read(): AsyncGenerator<RecordedEvent> {
    for await (const { number, bytes } of readLines(input)) {
      const attempt = <Item>(work: () => Item[]): Item[] => {
        try {
          return work();
        } catch (error) {
          complaints.badLine(`${input.name}:${number}: ${messageOf(error)}`);
          return [];
        }
      };
      const messages = attempt(() => {
        const text = utf8.decode(bytes).trim();
        const line = text === '' ? undefined : parseJson(text);
        const coalesced = Array.isArray(line) && line.some(isFrame);
        return coalesced ? (line as unknown[]) : line === undefined ? [] : [line];
      });
      for (const message of messages) {
        yield* attempt(() => (isFrame(message) ? frames.read(message) : [readEvent(message, number)]));
      }
    }
  }

  const rest = read();
  const first = await rest.next();
  async function* events(): AsyncGenerator<RecordedEvent> {
    if (!first.done) yield first.value;
    yield* rest;
  }
  return {
    start: first.done ? undefined : first.value.time,
    startingStates: frames.startingStates,
    location: frames.location,
    events: events(),
  };
}
