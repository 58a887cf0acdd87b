export {
  createInbox,
  type Inbox,
  type InboxOptions,
  type OnceContext,
  type OnceOptions,
} from './inbox/inbox.js';
export {
  createOutbox,
  type AddOptions,
  type Outbox,
  type OutboxDepth,
  type OutboxOptions,
} from './outbox/outbox.js';
export type { Pool, PoolClient, Queryable, QueryResult } from './pool.js';
export type { Relay, RelayOptions } from './outbox/relay.js';
export type { Isolation } from './transaction.js';
