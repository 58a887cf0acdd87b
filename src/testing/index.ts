export { faultsOf, type TransportFaults } from '../broker/faults.js';
export { VirtualClock } from './virtual-clock.js';
export * from './delivery/index.js';
export * from './home/index.js';
export * from './conformance/index.js';
