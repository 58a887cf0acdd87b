/** The part of @confluentinc/kafka-javascript that is used. It is a native addon, so its types may be absent. */
export interface Driver {
  Producer: new (config: DriverConfig) => Producer;
  KafkaConsumer: new (config: DriverConfig) => KafkaConsumer;
  AdminClient: { createFrom(client: Client): Admin };
}

export type DriverConfig = Record<string, unknown>;
export type KafkaError = Error & { code: number };
export type Callback<T = void> = (error: KafkaError | null | undefined, value: T) => void;

export interface Place {
  topic: string;
  partition: number;
  offset?: number;
}

export interface Commit extends Required<Place> {
  metadata?: string | null;
}

export interface KafkaMessage extends Required<Place> {
  key?: Buffer | null;
  value: Buffer | null;
  timestamp: number;
  headers?: Record<string, Buffer | string | null>[];
}

export interface Metadata {
  topics: { name: string; partitions: { id: number }[] }[];
}

export interface Client {
  connect(options: { topic: string; timeout: number }, done: Callback<Metadata>): void;
  getMetadata(
    options: { topic: string; allTopics: boolean; timeout: number },
    done: Callback<Metadata>,
  ): void;
  on(event: 'event.error' | 'error', listener: (error: Error) => void): void;
  on(event: 'partition.eof', listener: (end: Required<Place>) => void): void;
  on(event: 'event.log', listener: (entry: { fac: string; message: string }) => void): void;
}

export interface Producer extends Client {
  produce(
    topic: string,
    partition: number | null,
    value: Buffer | null,
    key: string | Buffer | null,
    timestamp: number,
    opaque: number,
    headers: Record<string, string>[],
  ): void;
  isConnected(): boolean;
  poll(): void;
  setPollInBackground(on: boolean): void;
  disconnect(flushMs: number, done: Callback): void;
}

export interface KafkaConsumer extends Client {
  subscribe(topics: string[]): void;
  consume(max: number, done: Callback<KafkaMessage[]>): void;
  setDefaultConsumeTimeout(ms: number): void;
  rebalanceProtocol(): string;
  assignmentLost(): boolean;
  assign(places: Place[]): void;
  unassign(): void;
  incrementalAssign(places: Place[]): void;
  incrementalUnassign(places: Place[]): void;
  pause(places: Place[]): void;
  resume(places: Place[]): void;
  seek(place: Required<Place>, timeoutMs: number, done: Callback): void;
  commitCb(commits: Commit[], done: Callback): void;
  getWatermarkOffsets(topic: string, partition: number): { highOffset: number };
  disconnect(done: Callback): void;
}

/** The answer to one part of a request, which can fail by itself. */
export type Result<T = object> = T & { error?: { code: number; message: string } };

export interface TopicDescription {
  partitions: { replicas: unknown[] }[];
  authorizedOperations?: number[];
}

export interface NewTopic {
  topic: string;
  num_partitions: number;
  replication_factor: number;
  config: Record<string, string>;
}

interface Timeout {
  timeout: number;
}

export interface Admin {
  describeTopics(
    topics: string[],
    options: Timeout & { includeAuthorizedOperations: boolean },
    done: Callback<Result<TopicDescription>[]>,
  ): void;
  listTopics(options: Timeout, done: Callback<string[]>): void;
  listOffsets(
    places: { topic: string; partition: number; offset: { timestamp: number } }[],
    options: Timeout,
    done: Callback<Result<Required<Place>>[]>,
  ): void;
  listConsumerGroupOffsets(
    groups: { groupId: string; partitions: Place[] }[],
    options: Timeout,
    done: Callback<Result<{ partitions: Result<Commit>[] }>[]>,
  ): void;
  createTopic(topic: NewTopic, timeoutMs: number, done: Callback): void;
  deleteTopic(topic: string, timeoutMs: number, done: Callback): void;
  deleteRecords(
    before: Required<Place>[],
    options: Timeout & { operationTimeout: number },
    done: Callback<Result[]>,
  ): void;
  deleteGroups(groups: string[], options: Timeout, done: Callback<Result[]>): void;
}

/** Offsets that stand for the two ends of a partition. */
export const Offset = { oldest: -2, end: -1 } as const;

/** The numbers in `authorizedOperations`. */
export const Operation = { Read: 3, Write: 4, Create: 5, Delete: 6 } as const;

/** librdkafka's error codes. */
export const Code = {
  timedOut: -185,
  assignPartitions: -175,
  state: -172,
  fatal: -150,
  unknownTopic: 3,
  messageTooLarge: 10,
  recordListTooLarge: 18,
  unknownMember: 25,
  topicDenied: 29,
  groupDenied: 30,
  topicExists: 36,
  policyViolation: 44,
  nonEmptyGroup: 68,
  groupNotFound: 69,
} as const;

/** The driver gives an `event.error` no code, only the code's text. */
export const Alarm = {
  allBrokersDown: 'all broker connections are down',
  authentication: 'authentication failure',
} as const;

export function promised<T = void>(start: (done: Callback<T>) => void): Promise<T> {
  return new Promise((resolve, reject) => start((error, value) => (error ? reject(error) : resolve(value))));
}

/** A rejection handler that lets only errors with these codes pass. */
export const except =
  (...codes: number[]) =>
  (error: KafkaError): undefined => {
    if (!codes.includes(error.code)) throw error;
  };
