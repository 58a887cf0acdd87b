import type { TransportCapabilities } from 'headgate/testing';

const all = {
  countsDeliveries: true,
  individualAcks: true,
  isolatesCrashes: true,
  managesGroups: true,
  lanes: true,
};
const claimsKeys = { ...all, skipsBlockedKeys: true, keepsFailureCounts: true };
const follows = { ...all, skipsBlockedKeys: false, keepsFailureCounts: false };

/** The conformance suite runs with these, and the table in docs/reference/brokers.md must match them. */
export const capabilities = {
  memory: { ...claimsKeys, keepsEventsWithoutGroup: true, totalOrder: true, keyAffinity: false },
  redis: { ...claimsKeys, keepsEventsWithoutGroup: true, totalOrder: true, keyAffinity: false },
  rabbitmq: {
    ...follows,
    keepsFailureCounts: true,
    keepsEventsWithoutGroup: false,
    totalOrder: true,
    keyAffinity: false,
  },
  kafka: { ...follows, keepsEventsWithoutGroup: true, totalOrder: false, keyAffinity: true },
} satisfies Record<string, TransportCapabilities>;
