import { EMPTY, type Subscription } from 'rxjs';
import { BusWarning } from '../../../bus/errors.js';
import type { Junction } from './junction.js';
import { messagesOf, post, type BridgePort } from './port.js';

/** One end of a bridge over a BroadcastChannel. Nobody knows who listens to one, so nobody waits. */
export function bridgeOverChannel(
  junction: Junction,
  channel: BridgePort,
  topics: readonly string[],
): Subscription {
  const { internals } = junction;
  const { backlog } = internals;
  let hasWarned = false;

  function refuse(topic: string): void {
    internals.publisher.refused++;
    if (hasWarned) return;
    hasWarned = true;
    const message =
      `The backlog is full, so '${topic}' and further events from a BroadcastChannel are refused. ` +
      'A channel cannot slow its senders: use a MessagePort, shed load, or raise maxBacklog';
    internals.warn(new BusWarning('bridge-overflow', message));
  }

  const life = messagesOf(channel).subscribe((message) => {
    if (message.type !== 'broadcast' || internals.state !== 'open') return;
    if (backlog.full) return refuse(message.parcel.event.topic);
    if (backlog.size < backlog.limit / 2) hasWarned = false;
    junction.deliver(channel, message.parcel);
  });
  life.add(
    junction.listen(channel, topics, (parcel) => {
      post(channel, { type: 'broadcast', parcel });
      return EMPTY;
    }),
  );
  return life;
}
