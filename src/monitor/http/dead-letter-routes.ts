import { Hono, type Handler } from 'hono';
import type { BrokerTransport, DeadLetter, DeadLetters } from '../../broker/index.js';
import { messageOf } from '../../support/message-of.js';
import type { DeadLetterPage, DeadLetterSummary } from '../broker-types.js';
import { clip } from '../collect/failures/clip.js';
import { payloadOf } from '../collect/failures/describe.js';
import type { MonitorOptions } from '../options.js';
import { wholeNumberIn } from './query.js';
import { replayCall, replayCommand } from './replay-command.js';

const MAX_LETTERS = 100;
const MAX_READERS = 4;

interface LetterSource {
  readonly letters: Pick<DeadLetters, 'list'>;
  /** What replays one letter, or all. */
  readonly command: (letterId?: string) => string;
}

function summarise(letter: DeadLetter, { command }: LetterSource, payloads: boolean): DeadLetterSummary {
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
    replay_command: event ? command(letterId) : null,
    ...(payloads && payloadOf(letter)),
  };
}

function lettersOf(source: LetterSource, payloads: boolean): Handler {
  let last: Promise<unknown> = Promise.resolve();
  let readers = 0;

  return async (c) => {
    const limit = wholeNumberIn(c, 'limit', 1, MAX_LETTERS) ?? 20;
    const offset = wholeNumberIn(c, 'offset', 0) ?? 0;
    if (readers >= MAX_READERS) return c.json({ error: 'The dead letters are being read. Try again' }, 503);

    // Readings take turns: each opens a connection, and on RabbitMQ one hides its letters from another.
    const reading = last.then(() => source.letters.list({ offset, limit: limit + 1 }));
    last = reading.catch(() => {});
    readers++;
    try {
      const letters = await reading;
      return c.json({
        letters: letters.slice(0, limit).map((letter) => summarise(letter, source, payloads)),
        more: letters.length > limit,
        replay_command: source.command(),
      } satisfies DeadLetterPage);
    } catch (error) {
      return c.json({ error: messageOf(error) }, 502);
    } finally {
      readers--;
    }
  };
}

export function deadLetterRoutes(transport: BrokerTransport | undefined, options: MonitorOptions): Hono {
  const { outbox, configFile, payloads = false } = options;
  const ofBroker = transport?.group !== undefined && {
    letters: transport.deadLetters,
    command: (id?: string) => replayCommand(transport, configFile, id),
  };
  const ofOutbox = outbox?.deadLetters && {
    letters: outbox.deadLetters,
    command: (id?: string) => replayCall('outbox', id),
  };
  const serve = (source: LetterSource | false | undefined, lack: string): Handler =>
    source ? lettersOf(source, payloads) : (c) => c.json({ error: lack }, 404);

  return new Hono({ strict: false })
    .get('/dead-letters', serve(ofBroker, 'The bus has no transport with a group'))
    .get('/outbox/dead-letters', serve(ofOutbox, 'The monitor has no outbox that lists its dead letters'));
}
