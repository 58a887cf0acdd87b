import type { Consumer, Lanes, Member } from '../adapter.js';
import type { Session } from '../connection/session.js';

/** This process's place in its group, for the life of one connection. */
export interface Membership {
  readonly session: Session;
  readonly group: string;
  readonly consumer: Consumer;
  /** Both are absent if the broker has no lanes. */
  readonly lanes: Lanes | undefined;
  readonly member: Member | undefined;
  /** The broker gives each key to one process, and can pass over a key that is blocked here. */
  readonly claimsKeys: boolean;
}

export function membershipOf(session: Session, group: string, consumer: Consumer): Membership {
  const lanes = consumer.member && session.connection.lanes?.(group);
  return {
    session,
    group,
    consumer,
    lanes,
    member: lanes && consumer.member,
    claimsKeys: !!lanes && !lanes.follows,
  };
}
