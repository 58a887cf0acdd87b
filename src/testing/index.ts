export { faultsOf, type TransportFaults } from '../bus/transport/faults.js';
export { VirtualClock } from './virtual-clock.js';
export * from './delivery/index.js';
export * from './home/index.js';
export * from './conformance/index.js';
