import type { OutgoingMessage } from '../../broker/adapter.js';
import { NackedError, type Sender } from './amqp/sender.js';

/** No group has this name, so every consumer skips the message. */
const NOBODY = '';

/** Past this many refused events, the oldest are forgotten. */
const MAX_REFUSED = 10_000;

/** An outbox's relay publishes an event anew for each try, so the message itself does not identify it. */
function identityOf({ body }: OutgoingMessage): string {
  const { source, id } = JSON.parse(body) as Record<string, unknown>;
  return JSON.stringify([source, id]);
}

/**
 * Sends events to every group. A message that one queue refuses still reaches the others, and the broker
 * does not say which. So before one is sent again, a copy that no group runs tries whether all would take it.
 */
export function fanout(sender: Sender, exchange: string): (message: OutgoingMessage) => Promise<void> {
  /** The events that were refused since every queue last took one. */
  const refused = new Set<string>();
  let trial: Promise<void> | undefined;

  return async (message) => {
    const body = Buffer.from(message.body);
    if (refused.size > 0 && refused.has(identityOf(message))) {
      await (trial ??= sender
        .send(exchange, '', { body, onlyFor: NOBODY })
        .finally(() => (trial = undefined)));
    }
    try {
      await sender.send(exchange, '', { body });
      if (refused.size > 0) refused.clear();
    } catch (error) {
      if (error instanceof NackedError) refused.add(identityOf(message));
      if (refused.size > MAX_REFUSED) refused.delete(refused.values().next().value!);
      throw error;
    }
  };
}
