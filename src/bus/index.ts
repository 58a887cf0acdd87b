export type { Backpressure } from '../operators/steps/admit.js';
export type { ListenContext } from '../engine/context.js';
export { BacklogFullError, HandlerTimeoutError, PermanentError } from '../engine/errors.js';
export type { WaitReason } from '../engine/tally.js';
export type { Mode } from '../operators/steps/mode.js';
export type { QueueOptions } from '../engine/slots/line.js';
export type { Outcome } from '../engine/outcome.js';
export type { PipelineOptions } from '../operators/steps/options.js';
export type { RateLimit } from '../operators/steps/pace.js';
export { backoff, type RetryOptions } from '../engine/retry.js';
export type { Bus, Handler } from './bus.js';
export { createBus } from './create-bus.js';
export { BusClosedError, BusWarning } from './errors.js';
export type {
  AnyEvents,
  BusEvent,
  EventDetails,
  EventFor,
  EventInput,
  Glob,
  Some,
  Verdict,
  Matching,
  Pattern,
  Patterns,
  Topic,
  VoidTopic,
} from './events.js';
export type { Interceptor, InterceptorDetails } from './interceptor.js';
export type { ShutdownResult } from './lifecycle/shutdown.js';
export type { HandlerContext, Publish } from './listening/context.js';
export type { Flow, Output, Publishable, Untitled } from './flow/flow.js';
export { record, type TextWritable } from './listening/record.js';
export type { StreamItem, StreamOptions } from './listening/stream.js';
export type {
  BusOptions,
  ErrorHook,
  ListenerOptions,
  Narrowing,
  PublishOptions,
  ShutdownOptions,
} from './options.js';
export type { ConnectOptions, Source } from './publishing/connect.js';
export { correlation } from './publishing/correlation.js';
export type { Receipt } from './publishing/publication.js';
export { TaskTracker } from './publishing/task-tracker.js';
export type {
  Activity,
  BusStats,
  DeliveryIdentity,
  ListenerDetails,
  ListenerIdentity,
  ListenerStats,
  OutcomeCounts,
  RunningHandler,
  StageStats,
} from './stats.js';
export type { BusTransport, Destination, TransportHost, TransportLink } from './transport-link.js';
