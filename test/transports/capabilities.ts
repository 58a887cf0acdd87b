import type { TransportCapabilities } from 'headgate/testing';

const unmanaged = { postpones: false, isolatesCrashes: false, managesGroups: false };
const queueLike = {
  ...unmanaged,
  totalOrder: true,
  keyAffinity: false,
  countsDeliveries: true,
  individualAcks: true,
};

/** The conformance suite runs with these, and the table in docs/reference/brokers.md must match them. */
export const capabilities = {
  memory: {
    keepsEventsWithoutGroup: true,
    ...queueLike,
    postpones: true,
    isolatesCrashes: true,
    managesGroups: true,
  },
  redis: { keepsEventsWithoutGroup: true, ...queueLike },
  rabbitmq: { keepsEventsWithoutGroup: false, ...queueLike },
  kafka: {
    ...unmanaged,
    keepsEventsWithoutGroup: true,
    totalOrder: false,
    keyAffinity: true,
    countsDeliveries: false,
    individualAcks: false,
  },
} satisfies Record<string, TransportCapabilities>;
