import type {
  ConnectionContext,
  ConsumerContext,
  IncomingMessage,
  SuspectStore,
} from '../../broker/adapter.js';
import { Assignment } from './assignment.js';
import { construct, consumerProperties, openClient, type Config } from './client.js';
import {
  Code,
  promised,
  type KafkaConsumer,
  type KafkaError,
  type KafkaMessage,
  type Place,
} from './driver.js';

/** The longest time between two polls. */
const POLL_MS = 25;
/** Pausing throws away what was fetched, so it is done only once the bus has been full for this long. */
const PAUSE_AFTER_MS = 500;
/** The time between commits, unless reading would have to wait for one. */
const COMMIT_MS = 1000;

export interface MemberParts {
  readonly config: Config;
  readonly context: ConnectionContext;
  readonly topic: string;
  readonly group: string;
  /** How many messages may be read past the commits. */
  readonly prefetch: number;
  readonly consumerContext: ConsumerContext | undefined;
}

/** A wish for messages. */
export interface Request {
  readonly max: number;
  readonly resolve: (messages: IncomingMessage[]) => void;
}

/**
 * One member of a consumer group. A single loop polls, pauses and rebalances, so none of those overlap.
 * It polls even while the bus is full, with every partition paused, which keeps the member in the group.
 */
export class Member {
  readonly suspects: SuspectStore;
  readonly #parts: MemberParts;
  readonly #consumer: KafkaConsumer;
  readonly #assignment: Assignment;
  #request: Request | undefined;
  #wake: (() => void) | undefined;
  #committedAt = 0;
  #commitFailures = 0;
  #leaving = false;
  #loop: Promise<void> | undefined;
  #close: (() => Promise<void>) | undefined;

  constructor(parts: MemberParts) {
    const { config, context, group, prefetch, consumerContext } = parts;
    // Under KIP-848 the broker assigns, and librdkafka refuses a strategy.
    const brokerAssigns = config.shared['group.protocol'] === 'consumer';
    const properties = {
      ...(!brokerAssigns && { 'partition.assignment.strategy': 'cooperative-sticky' }),
      'allow.auto.create.topics': true,
      'auto.offset.reset': 'earliest',
      ...consumerProperties(config, group),
      rebalance_cb: ({ code }: KafkaError, places: Place[]) => {
        this.#assignment.announce(code, places);
        this.#wake?.();
      },
    };
    this.#parts = parts;
    this.#consumer = construct(() => new config.kafka.KafkaConsumer(properties));
    this.#assignment = new Assignment(this.#consumer, prefetch, context.signal, consumerContext?.recall);
    this.suspects = this.#assignment.committer;
  }

  async join(): Promise<void> {
    const { context, topic, group } = this.#parts;
    const consumer = this.#consumer;
    // Only the log tells of a reset.
    consumer.on('event.log', ({ fac, message }) => {
      if (fac !== 'OFFSET' || !message.includes('offset reset')) return;
      const what = message.replace(/^\[thrd:.*?\]: /, '');
      context.warn(
        'lost',
        `the group '${group}' may have missed events, as when they outlive the retention: ${what}`,
      );
    });
    this.#close = await openClient(consumer, topic, context, async () => {
      await this.#endLoop();
      this.#assignment.abandon();
      await promised((done) => consumer.disconnect(done));
    });
    // A poll that waits would hold one of libuv's four threads.
    consumer.setDefaultConsumeTimeout(0);
    consumer.subscribe([topic]);
    this.#loop = this.#run().catch(context.lost);
  }

  /** Replaces the open request. It may be answered at once. */
  ask(request: Request | undefined): void {
    this.#request = request;
    if (!request) return;
    this.#handOut();
    this.#wake?.();
  }

  async leave(): Promise<void> {
    for (const partition of this.#assignment.partitions) partition.isLeaving = true;
    // The loop still runs, to answer a rebalance that is under way.
    await this.#assignment.committer.insist();
    await this.#close?.();
  }

  async #endLoop(): Promise<void> {
    this.#leaving = true;
    this.#wake?.();
    await this.#loop;
  }

  async #run(): Promise<void> {
    const assignment = this.#assignment;
    const readAhead = this.#parts.consumerContext?.initialPrefetch ?? this.#parts.prefetch;
    for (let wantedAt = performance.now(); !this.#leaving;) {
      await assignment.advance();
      const room = this.#room();
      const wanted = room - assignment.sum((one) => (one.isEarly || one.isLeaving ? 0 : one.arrived.length));
      if (wanted > 0) wantedAt = performance.now();
      const isFull = performance.now() - wantedAt > PAUSE_AFTER_MS;
      assignment.pause((one) => isFull || (one.isEarly && one.arrived.length >= readAhead));
      const polled = wanted > 0 || isFull ? await this.#poll(Math.max(wanted, 1)) : 0;
      this.#commitIfDue();
      const gainedRoom = room <= 0 && this.#room() > 0;
      if (!this.#handOut() && !gainedRoom && polled === 0 && !this.#leaving) await this.#rest();
    }
  }

  #room(): number {
    const uncommitted = this.#assignment.sum(({ ledger }) => ledger.uncommitted);
    return Math.min(this.#request?.max ?? 0, this.#parts.prefetch - uncommitted);
  }

  /** Resolves to how many messages came. */
  async #poll(max: number): Promise<number> {
    try {
      const messages = await promised<KafkaMessage[]>((done) => this.#consumer.consume(max, done));
      for (const message of messages) this.#assignment.find(message)?.add(message);
      return messages.length;
    } catch (error) {
      const { code, message } = error as KafkaError;
      if (code === Code.fatal) throw error;
      const { context, topic, group } = this.#parts;
      context.warn('consume-failed', `${message} (topic '${topic}', group '${group}')`);
      return 0;
    }
  }

  #handOut(): boolean {
    const room = this.#room();
    const taken: IncomingMessage[] = [];
    for (const partition of this.#assignment.partitions) {
      for (let message; taken.length < room && (message = partition.take());) taken.push(message);
    }
    if (taken.length === 0) return false;
    this.#request?.resolve(taken);
    return true;
  }

  #rest(): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, POLL_MS);
      this.#wake = (): void => {
        clearTimeout(timer);
        resolve();
      };
    });
  }

  #commitIfDue(): void {
    const { prefetch, context } = this.#parts;
    const assignment = this.#assignment;
    if (assignment.committer.isBusy) return;
    const finished = assignment.sum(({ ledger }) => ledger.finished);
    const isUrgent =
      finished >= prefetch / 2 ||
      (finished > 0 && assignment.sum(({ ledger }) => ledger.uncommitted) >= prefetch) ||
      assignment.partitions.some((one) => one.arrived.length > 0 && !one.isRecorded && !one.isLeaving);
    const waitMs = this.#commitFailures > 0 ? 250 : isUrgent ? 0 : COMMIT_MS;
    if (performance.now() < this.#committedAt + waitMs) return;
    void assignment.committer.commit().then((error) => {
      this.#committedAt = performance.now();
      this.#commitFailures = error ? this.#commitFailures + 1 : 0;
      this.#wake?.();
      // A few failures are part of any rebalance.
      if (error && this.#commitFailures >= 40) context.warn('commit-failed', error.message);
    });
  }
}
