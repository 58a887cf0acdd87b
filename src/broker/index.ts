export type { Destination } from '../bus/transport-link.js';
export type { ConnectionState } from './connector.js';
export { createTransport, type BrokerTransport } from './create-transport.js';
export type { DeadLetterFilter, DeadLetters } from './dead-letters.js';
export { RefusedError, TransportError } from './errors.js';
export type { GroupCommands } from './group-commands.js';
export type { DeadLetter } from './letter.js';
export type { TransportOptions } from './options.js';
export type { ListenerId } from './redelivery-note.js';
export type { TransportStats } from './stats.js';
export type {
  Connection,
  ConnectionContext,
  Consumer,
  ConsumerContext,
  DeadLetterStore,
  Depth,
  IncomingMessage,
  OutgoingMessage,
  RawMessage,
  StoredLetter,
  StoredMessage,
  SuspectStore,
  Transport,
} from './transport.js';
