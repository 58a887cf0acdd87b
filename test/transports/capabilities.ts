import type { TransportCapabilities } from 'headgate/testing';

const queueLike = { totalOrder: true, keyAffinity: false, countsDeliveries: true, individualAcks: true };

/** The conformance suite runs with these, and the table in docs/reference/brokers.md must match them. */
export const capabilities = {
  memory: { keepsEventsWithoutGroup: true, ...queueLike },
  redis: { keepsEventsWithoutGroup: true, ...queueLike },
  rabbitmq: { keepsEventsWithoutGroup: false, ...queueLike },
  kafka: {
    keepsEventsWithoutGroup: true,
    totalOrder: false,
    keyAffinity: true,
    countsDeliveries: false,
    individualAcks: false,
  },
} satisfies Record<string, TransportCapabilities>;
