import { setTimeout as delay } from 'node:timers/promises';
import type { Channel, ConsumeMessage } from 'amqplib';
import type { ConnectionContext, Consumer, IncomingMessage } from '../../broker/adapter.js';
import type { Group } from './group.js';
import { readMessage } from './message.js';
import { SuspectMarks } from './suspects.js';

/**
 * A `delivery-limit` policy outranks our argument, cannot be seen from here, and drops a message that has
 * come back more often. So one that has come back this often is replaced by a copy, whose count starts afresh.
 */
const MAX_RETURNS = 2;

/** The broker pushes messages, and they wait here to be asked for. */
export async function consumeQueue(
  channel: Channel,
  group: Group,
  prefetch: { readonly initial: number; readonly widest: number },
  { lost }: ConnectionContext,
): Promise<Consumer> {
  const { events } = group.topology;
  const arrived: IncomingMessage[] = [];
  let copies: Promise<unknown> | undefined;
  let wake: (() => void) | undefined;
  let stopped = false;

  function accept(message: IncomingMessage): void {
    arrived.push(message);
    wake?.();
  }

  function take(message: ConsumeMessage | null): void {
    if (!message) return lost(new Error(`the broker cancelled the consumer of '${events.name}'`));
    const count: unknown = message.properties.headers?.['x-delivery-count'];
    // On a first delivery the header can only be the publisher's, as after a shovel.
    const ownReturns = message.fields.redelivered && typeof count === 'number' ? count : 0;
    const content = readMessage(message);
    const returns = ownReturns + (content.returns ?? 0);
    const incoming: IncomingMessage = Object.assign(content, {
      attempt: returns + 1,
      ack: () => channel.ack(message),
      // Given back before the consumer is cancelled, it would come straight back here.
      release: () => subscription.then(() => channel.nack(message)),
    });
    if (ownReturns < MAX_RETURNS) return accept(incoming);
    const replaced = group.queues
      .send(events, { ...content, returns })
      .then(
        () => channel.ack(message),
        () => accept(incoming),
      )
      .catch(lost);
    copies = Promise.all([copies, replaced]);
  }

  /** A consumer keeps the prefetch with which it began. */
  async function subscribe(count: number): Promise<string> {
    await channel.prefetch(Math.min(count, 65_535));
    return (await channel.consume(events.name, take)).consumerTag;
  }

  let subscription: Promise<string | undefined> = subscribe(prefetch.initial);
  await subscription;

  function resubscribe(count: number | undefined): void {
    subscription = subscription.then(async (tag) => {
      if (tag) await channel.cancel(tag);
      return count ? subscribe(count) : undefined;
    });
    subscription.catch(lost);
  }

  return {
    suspects: new SuspectMarks(group.queues, group.topology.suspects),
    async receive(max) {
      if (arrived.length === 0) await new Promise<void>((resolve) => (wake = resolve));
      // The copies should be safe before a handler can kill the process, but a full broker takes none.
      if (copies) await Promise.race([copies, delay(1000, undefined, { ref: false })]);
      copies = undefined;
      return arrived.splice(0, max);
    },
    widen: () => (stopped ? undefined : resubscribe(prefetch.widest)),
    stop() {
      stopped = true;
      resubscribe(undefined);
    },
  };
}
