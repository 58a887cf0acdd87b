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
  metadata?: string;
}

export interface Watermarks {
  lowOffset: number;
  highOffset: number;
}

export interface KafkaMessage extends Required<Place> {
  key?: Buffer | null;
  value: Buffer | null;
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
  on(event: 'partition.eof', listener: () => void): void;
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
  assign(places: Place[]): void;
  unassign(): void;
  incrementalAssign(places: Place[]): void;
  incrementalUnassign(places: Place[]): void;
  pause(places: Place[]): void;
  resume(places: Place[]): void;
  commitCb(commits: Commit[], done: Callback): void;
  committed(places: Place[], timeoutMs: number, done: Callback<(Partial<Commit> | Error)[]>): void;
  getWatermarkOffsets(topic: string, partition: number): Watermarks;
  queryWatermarkOffsets(
    topic: string,
    partition: number,
    timeoutMs: number,
    done: Callback<Watermarks>,
  ): void;
  disconnect(done: Callback): void;
}

interface Admin {
  deleteGroups(
    groups: string[],
    options: { timeout: number },
    done: Callback<{ error?: KafkaError }[]>,
  ): void;
  deleteTopic(topic: string, timeoutMs: number, done: Callback): void;
  disconnect(): void;
}

/** librdkafka's error codes. */
export const Code = {
  assignPartitions: -175,
  state: -172,
  fatal: -150,
  unknownTopic: 3,
  messageTooLarge: 10,
  recordListTooLarge: 18,
  unknownMember: 25,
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
