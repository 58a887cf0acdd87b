import type { Subscription } from 'rxjs';
import { check, withMethod } from '../../support/check.js';
import type { Bus } from '../bus.js';
import type { BusEvent } from '../events.js';

/** The part of a Node `Writable` that `record` uses. */
export interface TextWritable {
  write(text: string, done: (error?: Error | null) => void): boolean;
}

/**
 * Writes every event as a line of JSON, in the form that `headgate replay` reads, until it is
 * unsubscribed. It does not end the writable.
 *
 * Each event is written as it fans out, so a saturated bus loses none. It becomes a delivery of the
 * listener `record` only when the writable asks for a pause, which then slows publishers, or when the
 * event cannot be written, which is a failure.
 */
export function record<Events>(bus: Bus<Events>, writable: TextWritable): Subscription {
  check('record', 'writable', writable, withMethod('a writable stream', 'write'));
  const writes = new WeakMap<BusEvent, Promise<Error | null | undefined>>();

  function writeAndAskToPause(event: BusEvent): boolean {
    const { topic, data, time } = event;
    const line = `${JSON.stringify({ topic, data, time: new Date(time) })}\n`;
    let done: (error?: Error | null) => void;
    writes.set(event, new Promise((resolve) => (done = resolve)));
    return !writable.write(line, (error) => done(error));
  }

  async function pause(event: BusEvent): Promise<void> {
    const error = await writes.get(event);
    if (error) throw error;
  }

  return (bus as unknown as Bus).on('*', pause, {
    name: 'record',
    priority: Number.MAX_SAFE_INTEGER,
    mode: 'queued',
    where: writeAndAskToPause,
  });
}
