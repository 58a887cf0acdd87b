/** Counts of messages, since the bus was made. */
export interface TransportStats {
  /** Publishes that the broker confirmed. */
  sent: number;
  /** Publishes that were accepted and then given up: timed out, refused, or open at shutdown. */
  unsent: number;
  /** Messages taken from the group's queue and from lanes. */
  received: number;
  /** Those that this process holds now. */
  unacknowledged: number;
  /** Deliveries that only a window or a buffer holds now. */
  held: number;
  /** Failed deliveries that wait in this process now for their next try. */
  pausing: number;
  /** Acknowledged with nothing left for later. Dead letters are included, and messages copied to a lane are not. */
  acknowledged: number;
  /** Acknowledged with no delivery, because no listener wanted them. */
  unmatched: number;
  /** Failures that were given another try. */
  redelivered: number;
  /** Copies that this process put in lanes. */
  postponed: number;
  /** Events that were set aside because no known listener takes them. */
  setAside: number;
  /** Given back to the broker with nothing done, at a shutdown or a rebalance. */
  released: number;
  /** Run alone, because they kept coming back with no outcome. */
  suspects: number;
  deadLettered: number;
}

export const emptyStats = (): TransportStats => ({
  sent: 0,
  unsent: 0,
  received: 0,
  unacknowledged: 0,
  held: 0,
  pausing: 0,
  acknowledged: 0,
  unmatched: 0,
  redelivered: 0,
  postponed: 0,
  setAside: 0,
  released: 0,
  suspects: 0,
  deadLettered: 0,
});
