export { checkDelivery, type EventsOf } from './check-delivery.js';
export { DeliveryCheckError, StepFailedError } from './errors.js';
export type {
  Arbitrary,
  Check,
  CheckDeliveryOptions,
  CheckTools,
  Faults,
  Invariant,
  Setup,
  Step,
} from './options.js';
