export type { Destination } from '../bus/transport-link.js';
export type { ConnectionState } from './connection/connector.js';
export { createTransport, type BrokerTransport } from './create-transport.js';
export type { DeadLetterFilter, DeadLetters } from './admin/dead-letters.js';
export { RefusedError, TransportError } from './errors.js';
export type { GroupDepth, ListenerDepth } from './admin/depth.js';
export type { BlockedLine } from './wire/record.js';
export type { GroupCommands, UnblockOptions } from './admin/group-commands.js';
export type { DeadLetter } from './wire/letter.js';
export type { TransportOptions } from './options.js';
export type { ListenerId } from './wire/note.js';
export type { TransportStats } from './stats.js';
export type {
  Connection,
  ConnectionContext,
  Consumer,
  ConsumerContext,
  DeadLetterStore,
  Depth,
  GroupRecord,
  GroupState,
  IncomingMessage,
  LaneMessage,
  LaneReader,
  Lanes,
  Member,
  OutgoingMessage,
  QueueDepth,
  RawMessage,
  StoredLetter,
  StoredMessage,
  SuspectStore,
  Transport,
} from './adapter.js';
