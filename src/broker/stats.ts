/** Counts of messages, since the bus was made. */
export interface TransportStats {
  /** Publishes that the broker confirmed. */
  sent: number;
  /** Publishes that were accepted and then given up: timed out, refused, or open at shutdown. */
  unsent: number;
  /** Messages taken from the broker. */
  received: number;
  /** Those that this process holds now. `prefetch` limits the ones that are not `held`. */
  unacknowledged: number;
  /** Those of them that only a window or a batch holds now: what `maxHeld` limits. */
  held: number;
  /** Redeliveries whose pause this process is spending now, because the broker has no place for them. */
  pausing: number;
  /** Acknowledged with nothing left for later. Dead letters are included, and postponed messages are not. */
  acknowledged: number;
  /** Acknowledged with no delivery, because no listener wanted them. */
  unmatched: number;
  /** Redeliveries after a failure. */
  redelivered: number;
  /** Redeliveries that were stored in the broker, after a failure or a delivery that was cut off. */
  postponed: number;
  /** Times that a message was put back in the broker because its listener is missing. */
  setAside: number;
  /** Acknowledged while a window still held them, at `maxHeld` or `maxHoldMs`. */
  acknowledgedEarly: number;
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
  acknowledgedEarly: 0,
  released: 0,
  suspects: 0,
  deadLettered: 0,
});
