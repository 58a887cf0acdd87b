export { createInbox, type Inbox, type InboxOptions, type OnceContext } from './inbox.js';
export {
  createOutbox,
  type AddOptions,
  type Outbox,
  type OutboxDepth,
  type OutboxOptions,
} from './outbox.js';
export type { Pool, PoolClient, Queryable, QueryResult } from './pool.js';
export type { Relay, RelayOptions } from './relay.js';
