export type { AppValues } from './app-values.js';
export { StoreError, type StoreErrorCode } from './errors.js';
export type {
  FailureGroupRecord,
  FailureHistory,
  FailureRecord,
  ListenerKey,
  ListenerRecord,
  Store,
  StoreBatch,
} from './records.js';
export { openStore, type SqliteStore, type StoreOptions } from './store.js';
