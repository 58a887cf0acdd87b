import { aBoolean, aFunction, anObject, check, checkOptions, milliseconds } from '../../support/check.js';
import { acknowledgementCases } from './acknowledgement-cases.js';
import { attemptCases } from './attempt-cases.js';
import { deliveryCases } from './delivery-cases.js';
import { deployCases } from './deploy-cases.js';
import { failureCases } from './failure-cases.js';
import { flowCases } from './flow-cases.js';
import { groupCases } from './group-cases.js';
import { holdCases } from './hold-cases.js';
import { orderCases } from './order-cases.js';
import { retryCases } from './retry-cases.js';
import { roomCases } from './room-cases.js';
import { Scene, type ConformanceOptions } from './scene.js';

export type { ConformanceOptions, TransportCapabilities } from './scene.js';

export interface ConformanceCase {
  readonly name: string;
  /** Rejects if the transport fails the case. Cases share nothing, and may run at the same time. */
  readonly run: () => Promise<void>;
}

/**
 * The checks that every transport must pass, for any test runner.
 *
 * @example
 * for (const { name, run } of transportConformance({ createTransport, capabilities })) test(name, run);
 */
export function transportConformance(options: ConformanceOptions): ConformanceCase[] {
  const call = 'transportConformance';
  checkOptions(call, options, {
    createTransport: aFunction,
    capabilities: anObject,
    timeoutMs: milliseconds(1),
  });
  check(call, 'createTransport', options.createTransport, aFunction);
  const flags = {
    keepsEventsWithoutGroup: aBoolean,
    totalOrder: aBoolean,
    keyAffinity: aBoolean,
    countsDeliveries: aBoolean,
    individualAcks: aBoolean,
  };
  checkOptions(`${call}: capabilities`, options.capabilities, {
    ...flags,
    lanes: aBoolean,
    skipsBlockedKeys: aBoolean,
    keepsFailureCounts: aBoolean,
    severalGroups: aBoolean,
    isolatesCrashes: aBoolean,
    managesGroups: aBoolean,
  });
  for (const flag of Object.keys(flags)) {
    check(call, `capabilities.${flag}`, Reflect.get(options.capabilities, flag), aBoolean);
  }

  const cases = {
    ...deliveryCases,
    ...failureCases,
    ...retryCases,
    ...attemptCases,
    ...acknowledgementCases,
    ...holdCases,
    ...flowCases,
    ...orderCases,
    ...roomCases,
    ...deployCases,
    ...groupCases,
  };
  return Object.entries(cases).map(([name, play]) => ({
    name,
    async run() {
      const scene = new Scene(options);
      try {
        await play(scene);
      } finally {
        await scene.end();
      }
    },
  }));
}
