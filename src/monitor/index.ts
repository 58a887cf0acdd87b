export type {
  BusGauges,
  Counts,
  FailedLoad,
  Failure,
  FailureGroup,
  FailureGroupPage,
  FeedFrame,
  FlowStage,
  Health,
  JobSummary,
  LastWait,
  ListenerReport,
  ListenerSummary,
  OutcomeName,
  Percentiles,
  Readiness,
  RunningSummary,
  Sample,
  SlotHolder,
  Waits,
} from './api-types.js';
export type {
  BlockedKey,
  BrokerReport,
  BrokerSample,
  DeadLetterPage,
  DeadLetterSummary,
  DepthFigures,
  DepthReport,
  LaneSummary,
  MessageCounts,
  Transit,
} from './broker-types.js';
export type { DepthSource } from './collect/depth-gauge.js';
export { createMonitor, type MonitorHandler } from './create-monitor.js';
export type {
  AppState,
  MonitorOptions,
  ScheduledJob,
  ServerOptions,
  SharedOptions,
  WatchedBus,
} from './options.js';
export { startMonitor, type Monitor } from './start-monitor.js';
