export type {
  BusGauges,
  Failure,
  FeedFrame,
  Health,
  JobSummary,
  ListenerReport,
  ListenerSummary,
  RunningSummary,
  Sample,
} from './api-types.js';
export { createMonitor, type MonitorHandler } from './create-monitor.js';
export type { MonitorOptions, ScheduledJob, ServerOptions, SharedOptions } from './options.js';
export { startMonitor, type Monitor } from './start-monitor.js';
