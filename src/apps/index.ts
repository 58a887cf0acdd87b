export type { AppApi } from './app-api.js';
export type {
  AppBus,
  AppEvent,
  AppHandler,
  AppListenerOptions,
  AttributeChangeOptions,
  CallServiceEvent,
  ChangeEvent,
  ChangeOptions,
  Entities,
  JobEvent,
  JobOptions,
  JobRun,
  Json,
  Match,
  PublishAt,
  RepeatingJobOptions,
  ScheduleJob,
  StateChangeEvent,
  StateChangeOptions,
  SunJobOptions,
} from './app-bus.js';
export type { AppStore, ValueStore } from './store/app-store.js';
export { App, type AppClass, type AppContext } from './app.js';
export type {
  CallResult,
  Command,
  Home,
  HomeFeatures,
  ServiceCall,
  ServiceCallOptions,
} from './home/home.js';
export type { HomeLocation } from './home/location.js';
export type {
  Context,
  EntityState,
  HomeEvents,
  RealStateChange,
  ServiceCallRecord,
  StateChange,
  StateChangeRecord,
} from './home/state.js';
export {
  AppLoadError,
  createAppHost,
  type AppHost,
  type AppHostOptions,
  type ConfigArgument,
} from './host.js';
export type { ScheduledJob } from './jobs/jobs.js';
export type { SunEvent } from './jobs/calendars.js';
export type { LogEntry, Logger, LogLevel } from './logger.js';
export { simulateHouse, type SimulatedHouse, type SimulatedHouseOptions } from './simulated-house.js';
