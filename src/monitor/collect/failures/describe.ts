import { inspect } from 'node:util';
import type { FailureRecord } from '../../../adapters/sqlite/records.js';
import type { Activity, BusEvent } from '../../../bus/index.js';
import { causesOf, isError } from './causes.js';
import { clip } from './clip.js';

/** A failure as the bus reported it. It keeps the error alive, and whatever that holds. */
export interface RawFailure {
  readonly activity: Activity;
  readonly occurrence: number;
  /** Only with the `payloads` option. */
  readonly event: BusEvent | undefined;
}

/** An event's data as a short text. It never throws, because it runs from a timer. */
export function payloadOf({ event }: { event?: BusEvent | undefined }): { payload?: string } {
  if (!event) return {};
  const limits = { depth: 4, maxArrayLength: 20, maxStringLength: 500, customInspect: false };
  try {
    return { payload: clip(inspect(event.data, limits), 2000) };
  } catch {
    return { payload: 'A value that cannot be read' };
  }
}

/** A handler can throw anything. Of an object only the message is shown: the rest may hold a payload. */
export function headlineOf(error: unknown): Pick<FailureRecord, 'error_name' | 'error_message'> {
  try {
    const { name, message } = Object(error) as Partial<Record<keyof Error, unknown>>;
    const fallback = error === Object(error) ? 'An object with no message' : String(error);
    return {
      error_name: isError(error) ? clip(String(name), 200) : 'Thrown value',
      error_message: clip(typeof message === 'string' ? message : fallback, 2000),
    };
  } catch {
    return { error_name: 'Thrown value', error_message: 'An object that cannot be read' };
  }
}

function stackOf(error: unknown): string | null {
  try {
    return isError(error) && typeof error.stack === 'string'
      ? clip(error.stack, 4000) + causesOf(error)
      : null;
  } catch {
    return null;
  }
}

export function describeFailure({ activity, occurrence }: RawFailure): FailureRecord {
  return {
    time: activity.time,
    app: activity.app ?? null,
    listener: activity.listener,
    occurrence,
    topic: clip(activity.topic, 500),
    event_id: clip(activity.eventId, 200),
    outcome: activity.outcome === 'timedOut' ? 'timed_out' : 'failed',
    attempts: activity.attempts,
    ...headlineOf(activity.error),
    error_stack: stackOf(activity.error),
  };
}
