import type { BusTransport } from '../bus/transport-link.js';

/** What a test can do to a transport's connection. */
export interface TransportFaults {
  /** Drops it, as a broken network would. The transport reconnects. */
  readonly disconnect: () => void;
  /**
   * Drops it for good, as a kill of the process would, so nothing more reaches the broker. The bus still
   * runs: end it with `shutdown({ timeoutMs: 0 })`.
   */
  readonly crash: () => void;
}

export const FAULTS = /* @__PURE__ */ Symbol('faults');

/** The faults of a transport that `createTransport` or a built-in adapter made. */
export function faultsOf(transport: BusTransport): TransportFaults {
  const faults = (transport as { [FAULTS]?: TransportFaults } | undefined)?.[FAULTS];
  if (!faults) throw new TypeError('faultsOf: transport must be made by createTransport or an adapter');
  return faults;
}
