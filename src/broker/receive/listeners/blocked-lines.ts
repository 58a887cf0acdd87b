import { messageOf } from '../../../support/message-of.js';
import type { Transport } from '../../adapter.js';
import { withoutSecrets } from '../../errors.js';
import type { BlockedLine } from '../../wire/record.js';
import type { Part } from '../message.js';
import type { Recipient } from './recipient.js';

/** An announcement must stay small in an outage, when every line is blocked. */
const MOST_LINES = 20;
const LONGEST_TEXT = 200;

/** The listener's key for a failed part, as an operator would type it. */
export function keyText({ failed }: Part): string | undefined {
  const key = failed?.failure.key;
  return ['string', 'number', 'bigint', 'boolean'].includes(typeof key) ? String(key) : undefined;
}

/** The failed parts that stand at the head of a `queued` line, oldest first. */
export const blockingParts = ({ failing }: Recipient): Part[] =>
  ([...failing] as Part[])
    .filter(({ failed }) => failed!.failure.blocksLine)
    .sort((a, b) => a.failed!.since - b.failed!.since);

export function blockedLines(recipient: Recipient, transport: Transport): BlockedLine[] | undefined {
  const lines = blockingParts(recipient)
    .slice(0, MOST_LINES)
    .map((part) => {
      const [key, { id, topic }] = [keyText(part), part.message.event];
      return {
        ...(key !== undefined && { key: key.slice(0, LONGEST_TEXT) }),
        eventId: id.slice(0, LONGEST_TEXT),
        topic: topic.slice(0, LONGEST_TEXT),
        error: withoutSecrets(messageOf(part.failed!.failure.error), transport).slice(0, LONGEST_TEXT),
        failures: part.failures,
        since: part.failed!.since,
      };
    });
  return lines.length > 0 ? lines : undefined;
}
