import { Hono } from 'hono';
import type { BrokerTransport, DeadLetter } from '../bus/transport/index.js';
import { messageOf } from '../support/message-of.js';
import type { DeadLetterPage, DeadLetterSummary } from './broker-types.js';
import { clip } from './clip.js';
import { payloadOf } from './describe.js';
import type { MonitorOptions } from './options.js';
import { wholeNumberIn } from './query.js';
import { replayCommand } from './replay-command.js';

const MAX_LETTERS = 100;
const MAX_READERS = 4;

function summarise(
  letter: DeadLetter,
  transport: BrokerTransport,
  options: MonitorOptions,
): DeadLetterSummary {
  const { letterId, event, listener, stack, causes = [] } = letter;
  return {
    id: letterId,
    event_id: event ? clip(event.id, 200) : null,
    topic: event ? clip(event.topic, 500) : null,
    listener: listener
      ? { app: listener.app ?? null, name: listener.name, occurrence: listener.index + 1 }
      : null,
    error: letter.error,
    error_stack: stack === undefined ? null : [stack, ...causes].join('\nCaused by '),
    attempts: letter.attempts,
    time: letter.time,
    replay_command: event ? replayCommand(transport, options.configFile, letterId) : null,
    ...(options.payloads && payloadOf(letter)),
  };
}

export function deadLetterRoutes(transport: BrokerTransport | undefined, options: MonitorOptions): Hono {
  let last: Promise<unknown> = Promise.resolve();
  let readers = 0;

  return new Hono({ strict: false }).get('/dead-letters', async (c) => {
    const limit = wholeNumberIn(c, 'limit', 1, MAX_LETTERS) ?? 20;
    const offset = wholeNumberIn(c, 'offset', 0) ?? 0;
    if (transport?.group === undefined)
      return c.json({ error: 'The bus has no transport with a group' }, 404);
    if (readers >= MAX_READERS) return c.json({ error: 'The dead letters are being read. Try again' }, 503);

    // Readings take turns: each opens a connection, and on RabbitMQ one hides its letters from another.
    const reading = last.then(() => transport.deadLetters.list({ offset, limit: limit + 1 }));
    last = reading.catch(() => {});
    readers++;
    try {
      const letters = await reading;
      return c.json({
        letters: letters.slice(0, limit).map((letter) => summarise(letter, transport, options)),
        more: letters.length > limit,
        replay_command: replayCommand(transport, options.configFile),
      } satisfies DeadLetterPage);
    } catch (error) {
      return c.json({ error: messageOf(error) }, 502);
    } finally {
      readers--;
    }
  });
}
