export { bridge, type BridgeOptions } from './bridge/bridge.js';
export type { BridgePort } from './bridge/port.js';
export { indexedDbTransport, type IndexedDbTransportOptions } from './indexed-db/transport.js';
export { online$ } from './online.js';
