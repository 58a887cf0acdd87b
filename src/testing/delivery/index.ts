export { checkDelivery, type EventsOf } from './check-delivery.js';
export type { Arbitrary, Check, CheckDeliveryOptions, CheckTools, Faults, Step } from './check-options.js';
export { DeliveryCheckError, StepFailedError } from './errors.js';
export { createTestBus, type RecordedDelivery, type TestBus, type TestBusOptions } from './test-bus.js';
