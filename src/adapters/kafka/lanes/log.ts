import { randomUUID } from 'node:crypto';
import type { ConnectionContext, GroupState } from '../../../broker/adapter.js';
import { construct, consumerProperties, openClient, type Config } from '../client.js';
import type { Cluster } from '../cluster.js';
import { Doorbell } from '../doorbell.js';
import { Code, Offset, promised, type KafkaConsumer, type KafkaError, type KafkaMessage } from '../driver.js';
import type { Queue } from '../topics.js';
import { LogView, type State } from './log-view.js';

/** How long a member is listed after its last sign of life, unless `session.timeout.ms` is shorter. */
const ALIVE_MS = 30_000;
/** How long the reader may stand still while the log has more. */
const STALL_MS = 30_000;
const TURN_MS = 1000;

const partition = 0;

export const LOG_SETTINGS = {
  'cleanup.policy': 'compact',
  'message.timestamp.type': 'LogAppendTime',
  // Only full segments are compacted, and each start reads all that is left.
  'segment.ms': '14400000',
  // A writer learns whether it came first by reading on, so what it has yet to read must stay.
  'min.compaction.lag.ms': '3600000',
};

/** Follows the topic that holds a group's state and its members, and writes to it. See {@link LogView}. */
export class GroupLog {
  /** Called when the record or the members have changed. */
  onChange: ((state: GroupState) => void) | undefined;
  readonly #view = new LogView();
  readonly #id = randomUUID();
  readonly #topic: string;
  readonly #config: Config;
  readonly #context: ConnectionContext;
  readonly #cluster: Cluster;
  readonly #consumer: KafkaConsumer;
  readonly #aliveMs: number;
  readonly #arrivals = new Doorbell();
  readonly #progress = new Doorbell();
  /** The states that this process has written and waits to hear of, and whether each came first. */
  readonly #bids = new Map<string, boolean>();
  #position = 0;
  #shown = '';
  #heartbeat: NodeJS.Timeout | undefined;
  #isClosed = false;
  #close: (() => Promise<void>) | undefined;

  constructor(config: Config, context: ConnectionContext, cluster: Cluster, { topic, group }: Queue) {
    this.#topic = topic;
    this.#config = config;
    this.#context = context;
    this.#cluster = cluster;
    this.#aliveMs = Math.min(ALIVE_MS, Number(config.shared['session.timeout.ms']) || ALIVE_MS);
    const properties = { ...consumerProperties(config, group), queue_non_empty_cb: this.#arrivals.ring };
    this.#consumer = construct(() => new config.kafka.KafkaConsumer(properties));
  }

  get state(): State {
    return this.#view.state;
  }

  /** A member's own heartbeats keep the log's time current. Anyone else has only its own clock. */
  get groupState(): GroupState {
    const view = this.#view;
    return { record: view.state.record, members: view.members(this.#heartbeat ? view.time : Date.now()) };
  }

  async open(): Promise<void> {
    const consumer = this.#consumer;
    let loop: Promise<void> | undefined;
    this.#close = await openClient(consumer, this.#config, this.#context, async () => {
      this.#isClosed = true;
      clearInterval(this.#heartbeat);
      this.#arrivals.ring();
      this.#progress.ring();
      await loop;
      await promised((done) => consumer.disconnect(done));
    });
    consumer.setDefaultConsumeTimeout(0);
    consumer.assign([{ topic: this.#topic, partition, offset: Offset.oldest }]);
    loop = this.#follow().catch(this.#context.lost);
  }

  /** Resolves when every entry that was written before the call has been read, and `onChange` told. */
  async catchUp(): Promise<void> {
    const [end] = await this.#cluster.offsets([{ topic: this.#topic, partition }], 'end');
    await this.#reach(end!);
  }

  /**
   * Replaces the state with what `change` makes of it, and tries again if another process comes first.
   * Resolves to false as soon as `change` returns nothing.
   */
  async update(change: (state: State) => Promise<Omit<State, 'revision'> | undefined>): Promise<boolean> {
    for (;;) {
      await this.catchUp();
      const { state } = this;
      const next = await change(state);
      if (!next) return false;
      const key = `state/${randomUUID()}`;
      this.#bids.set(key, false);
      await this.#reach(await this.#write(key, { ...next, revision: state.revision + 1 }));
      const cameFirst = this.#bids.get(key);
      this.#bids.delete(key);
      if (!cameFirst) continue;
      await Promise.all(this.#view.obsolete().map((old) => this.#write(old, undefined)));
      return true;
    }
  }

  async announce(text: string): Promise<void> {
    const beat = (): Promise<number> => this.#write(`alive/${this.#id}`, this.#aliveMs);
    const [, end] = await Promise.all([beat(), this.#write(`member/${this.#id}`, text)]);
    await this.#reach(end);
    if (!this.#isClosed)
      this.#heartbeat ??= setInterval(() => void beat().catch(this.#context.lost), this.#aliveMs / 4);
  }

  async close(): Promise<void> {
    this.onChange = undefined;
    clearInterval(this.#heartbeat);
    if (this.#heartbeat)
      await Promise.all(['member', 'alive'].map((kind) => this.#write(`${kind}/${this.#id}`, undefined)));
    await this.#close?.();
  }

  /** Resolves to the offset after the entry. */
  async #write(key: string, content: unknown): Promise<number> {
    const value = content === undefined ? null : Buffer.from(JSON.stringify(content));
    const { offset } = await this.#cluster.writer.write({
      topic: this.#topic,
      partition,
      key,
      value,
      headers: [],
    });
    return offset + 1;
  }

  async #reach(end: number): Promise<void> {
    for (let [last, movedAt] = [this.#position, performance.now()]; this.#position < end;) {
      if (this.#position !== last) [last, movedAt] = [this.#position, performance.now()];
      if (this.#isClosed) throw new Error('the connection is closed');
      if (performance.now() > movedAt + STALL_MS)
        throw new Error(`the topic '${this.#topic}' cannot be read`);
      await this.#progress.wait(TURN_MS);
    }
  }

  async #follow(): Promise<void> {
    while (!this.#isClosed) {
      const { rings } = this.#arrivals;
      const entries = await promised<KafkaMessage[]>((done) => this.#consumer.consume(1000, done)).catch(
        (error: KafkaError) => {
          // The driver goes on after other errors, and `#reach` notices if it gets nowhere.
          if (error.code === Code.fatal) throw error;
          return [];
        },
      );
      for (const entry of entries) this.#apply(entry);
      if (entries.length === 0) await this.#arrivals.wait(TURN_MS, rings);
      else this.#show();
    }
  }

  #apply(entry: KafkaMessage): void {
    if (entry.offset < this.#position) throw new Error(`the topic '${this.#topic}' has been replaced`);
    this.#view.apply(entry);
    const { stateKey = '' } = this.#view;
    if (this.#bids.has(stateKey)) this.#bids.set(stateKey, true);
    this.#position = entry.offset + 1;
  }

  #show(): void {
    const state = this.groupState;
    const summary = JSON.stringify([state.record?.revision, state.members]);
    if (summary !== this.#shown) this.onChange?.(state);
    this.#shown = summary;
    this.#progress.ring();
  }
}
