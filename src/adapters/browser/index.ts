export { bridge, type BridgeOptions } from './bridge/bridge.js';
export type { BridgePort } from './bridge/port.js';
export { online$ } from './online.js';
