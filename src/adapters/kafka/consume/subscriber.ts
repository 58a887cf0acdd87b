import type { IncomingMessage, SuspectStore } from '../../../broker/adapter.js';
import { construct, consumerProperties, openClient, REQUEST_TIMEOUT_MS } from '../client.js';
import { Doorbell } from '../doorbell.js';
import {
  Code,
  promised,
  type KafkaConsumer,
  type KafkaError,
  type KafkaMessage,
  type Place,
} from '../driver.js';
import { Assignment } from './assignment.js';
import type { Partition } from './partition.js';
import type { Source, Surroundings } from './source.js';

/** The longest time between two turns of the loop. */
const TURN_MS = 250;
/** Pausing throws away what was fetched, so it is done only once the bus has been full for this long. */
const PAUSE_AFTER_MS = 500;
/** The time between commits, unless reading would have to wait for one. */
const COMMIT_MS = 1000;

/**
 * One member of a consumer group. A single loop polls, pauses and rebalances, so none of those overlap.
 * It polls even while the bus is full, with every partition paused, which keeps the member in the group.
 */
export class Subscriber {
  readonly suspects: SuspectStore;
  /** Rings after each turn of the loop. */
  readonly turns = new Doorbell();
  readonly #around: Surroundings;
  readonly #source: Source;
  readonly #consumer: KafkaConsumer;
  readonly #assignment: Assignment;
  readonly #work = new Doorbell();
  /** How many messages may finish past the commits. A crash repeats that many, and makes suspects of them. */
  readonly #span: number;
  #takes = 0;
  #committedAt = 0;
  #commitFailures = 0;
  #state: 'reading' | 'draining' | 'ended' = 'reading';
  #loop: Promise<void> | undefined;
  #close: (() => Promise<void>) | undefined;

  constructor(around: Surroundings, source: Source) {
    const { config, prefetch } = around;
    // Under KIP-848 the broker assigns, and librdkafka refuses a strategy.
    const brokerAssigns = config.shared['group.protocol'] === 'consumer';
    const properties = {
      ...(!brokerAssigns && { 'partition.assignment.strategy': 'cooperative-sticky' }),
      ...consumerProperties(config, source.group),
      queue_non_empty_cb: this.#work.ring,
      rebalance_cb: ({ code }: KafkaError, places: Place[]) => {
        this.#assignment.announce(code, places);
        this.#work.ring();
      },
    };
    this.#around = around;
    this.#source = source;
    this.#span = 10 * prefetch;
    this.#consumer = construct(() => new config.kafka.KafkaConsumer(properties));
    this.#assignment = new Assignment(this.#consumer, around, source, (isFinished) =>
      this.#settled(isFinished),
    );
    this.suspects = this.#assignment.committer;
  }

  async join(): Promise<void> {
    const { config, context } = this.#around;
    const consumer = this.#consumer;
    consumer.on('event.log', ({ fac, message }) => fac === 'OFFSET' && this.#warnOfReset(message));
    this.#close = await openClient(consumer, config, context, async () => {
      this.#state = 'ended';
      this.#work.ring();
      await this.#loop;
      this.#assignment.abandon();
      await promised((done) => consumer.disconnect(done));
    });
    // A poll that waits would hold one of libuv's four threads.
    consumer.setDefaultConsumeTimeout(0);
    consumer.subscribe([this.#source.topic]);
    this.#loop = this.#run().catch(context.lost);
  }

  /** Hands out up to that many of the messages that have arrived. */
  take(max: number): IncomingMessage[] {
    const taken: IncomingMessage[] = [];
    if (!this.#mayHandOut) return taken;
    const { partitions } = this.#assignment;
    // The partitions take turns to be first, so that none starves the others.
    const first = this.#takes++;
    for (let index = 0; index < partitions.length; index++) {
      const partition = partitions[(first + index) % partitions.length]!;
      for (let message; taken.length < max && (message = partition.take());) taken.push(message);
    }
    if (taken.length > 0) this.#work.ring();
    return taken;
  }

  /** Whether the record at this place is for this member, or may turn out to be, and has yet to be taken. */
  expects({ offset, ...place }: Required<Place>): boolean {
    if (this.#state !== 'reading') return false;
    const partition = this.#assignment.find(place);
    if (!partition) return this.#assignment.isJoining;
    return !partition.isLeaving && (partition.position <= offset || partition.buffered > 0);
  }

  /** Hands out no more, and resolves when every message that is out has been acknowledged or released. */
  async drain(): Promise<void> {
    if (this.#state === 'reading') this.#state = 'draining';
    while (this.#state === 'draining' && this.#assignment.partitions.some(({ out }) => out.size > 0))
      await this.turns.wait(TURN_MS);
  }

  async leave(): Promise<void> {
    if (this.#state === 'reading') this.#state = 'draining';
    for (const partition of this.#assignment.partitions) partition.isLeaving = true;
    // The loop still runs, to answer a rebalance that is under way.
    if (this.#state !== 'ended') await this.#assignment.committer.insist();
    await this.#close?.();
  }

  get #mayHandOut(): boolean {
    return this.#state === 'reading' && this.#assignment.committer.unsaved < this.#span;
  }

  #settled(isFinished: boolean): void {
    const { committer, isRebalancing } = this.#assignment;
    const isUrgent = !isFinished || ++committer.unsaved === this.#span / 2;
    if (isUrgent || isRebalancing || this.#state === 'draining') this.#work.ring();
  }

  async #run(): Promise<void> {
    const assignment = this.#assignment;
    const { prefetch } = this.#around;
    for (let wantedAt = performance.now(); this.#state !== 'ended';) {
      const { rings } = this.#work;
      await assignment.advance();
      const isReading = this.#state === 'reading';
      const wantsMore =
        isReading && assignment.partitions.reduce((sum, one) => sum + one.buffered, 0) < prefetch;
      if (wantsMore) wantedAt = performance.now();
      const isFull = !isReading || performance.now() - wantedAt > PAUSE_AFTER_MS;
      assignment.pause((one) => isFull || one.isPastShare);
      const records = wantsMore || isFull ? await this.#poll(wantsMore ? prefetch : 1) : [];
      if (this.#state === 'reading') await this.#accept(records);
      this.#commitIfDue();
      if (this.#mayHandOut && assignment.partitions.some((one) => one.hasMessage)) this.#source.ready();
      this.turns.ring();
      if (records.length === 0) await this.#work.wait(TURN_MS, rings);
    }
  }

  async #poll(max: number): Promise<KafkaMessage[]> {
    try {
      return await promised<KafkaMessage[]>((done) => this.#consumer.consume(max, done));
    } catch (error) {
      const { code, message } = error as KafkaError;
      if (code === Code.fatal) throw error;
      const { topic, group } = this.#source;
      this.#around.context.warn('consume-failed', `${message} (topic '${topic}', group '${group}')`);
      return [];
    }
  }

  async #accept(records: KafkaMessage[]): Promise<void> {
    const assignment = this.#assignment;
    const owners = records.map((record) => assignment.find(record));
    // A listener that was known when a message was sent must be known here before the message is handed out.
    if (records.some(({ offset }, index) => offset >= (owners[index]?.checkedUntil ?? Infinity))) {
      const ends = assignment.partitions.map((partition) => [partition, this.#endOf(partition)] as const);
      await this.#around.catchUp();
      for (const [partition, end] of ends) partition.checkedUntil = end;
    }
    for (const [index, record] of records.entries()) owners[index]?.add(record);
    for (const partition of assignment.partitions) {
      const offset = partition.sift(this.#span, () => this.#endOf(partition));
      if (offset === undefined) continue;
      const place = { ...partition.place, offset };
      // If it fails, the unwanted messages are read and dropped.
      await promised((done) => this.#consumer.seek(place, REQUEST_TIMEOUT_MS, done)).catch(() => {});
    }
  }

  /** As of the last fetch. */
  #endOf({ place }: Partition): number {
    return this.#consumer.getWatermarkOffsets(place.topic, place.partition).highOffset;
  }

  #commitIfDue(): void {
    const { committer, partitions } = this.#assignment;
    if (committer.isBusy) return;
    const isUrgent = committer.unsaved >= this.#span / 2 || partitions.some((one) => one.needsRecording);
    const waitMs = this.#commitFailures > 0 ? TURN_MS : isUrgent ? 0 : COMMIT_MS;
    if (performance.now() < this.#committedAt + waitMs) return;
    void committer.commit().then((error) => {
      this.#committedAt = performance.now();
      this.#commitFailures = error ? this.#commitFailures + 1 : 0;
      this.#work.ring();
      // A few failures are part of any rebalance.
      if (error && this.#commitFailures >= 40) this.#around.context.warn('commit-failed', error.message);
    });
  }

  /** Only the log tells of a reset. A companion's records are deleted only on purpose. */
  #warnOfReset(entry: string): void {
    const { topic, group } = this.#source;
    const [what, name, partition] = /(\S+) \[(\d+)\]: offset reset.*/.exec(entry) ?? [];
    if (name !== topic || !this.#assignment.find({ topic, partition: Number(partition) })?.wantsMore) return;
    this.#around.context.warn(
      'lost',
      `the group '${group}' may have missed events, as when they outlive the retention: ${what}`,
    );
  }
}
