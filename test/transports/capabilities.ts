import type { TransportCapabilities } from 'headgate/testing';

const all = { countsDeliveries: true, postpones: true, isolatesCrashes: true, managesGroups: true };
const queueLike = { ...all, totalOrder: true, keyAffinity: false, individualAcks: true };

/** The conformance suite runs with these, and the table in docs/reference/brokers.md must match them. */
export const capabilities = {
  memory: { ...queueLike, keepsEventsWithoutGroup: true },
  redis: { ...queueLike, keepsEventsWithoutGroup: true },
  rabbitmq: { ...queueLike, keepsEventsWithoutGroup: false },
  kafka: {
    ...all,
    keepsEventsWithoutGroup: true,
    totalOrder: false,
    keyAffinity: true,
    individualAcks: false,
    // The mock cluster cannot delete a group.
    managesGroups: false,
  },
} satisfies Record<string, TransportCapabilities>;
