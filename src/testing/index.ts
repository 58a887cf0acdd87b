export { faultsOf, type TransportFaults } from '../broker/faults.js';
export { createTestBus, type RecordedDelivery, type TestBus, type TestBusOptions } from './test-bus.js';
export { VirtualClock } from './virtual-clock.js';
export * from './delivery/index.js';
export * from './home/index.js';
export * from './conformance/index.js';
