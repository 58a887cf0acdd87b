import type { OutgoingMessage } from '../../bus/transport/transport.js';
import { NackedError, type Sender } from './sender.js';

/** No group has this name, so every consumer skips the message. */
const NOBODY = '';

/**
 * Sends events to every group. A message that one queue refuses still reaches the others, and the broker
 * does not say which. So before one is sent again, a copy that no group runs tries whether all would take it.
 */
export function fanout(sender: Sender, exchange: string): (message: OutgoingMessage) => Promise<void> {
  const refused = new WeakSet<OutgoingMessage>();
  let trial: Promise<void> | undefined;

  return async (message) => {
    const body = Buffer.from(message.body);
    if (refused.has(message)) {
      await (trial ??= sender
        .send(exchange, '', { body, onlyFor: NOBODY })
        .finally(() => (trial = undefined)));
    }
    try {
      await sender.send(exchange, '', { body });
    } catch (error) {
      if (error instanceof NackedError) refused.add(message);
      throw error;
    }
  };
}
