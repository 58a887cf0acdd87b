import type { Consumer, IncomingMessage, SuspectStore } from '../../broker/adapter.js';
import { Member, type MemberParts, type Request } from './member.js';
import type { Writer } from './producer.js';
import { retryGroup, retryTopic } from './topics.js';

/** How often a missing retry topic is looked for. */
const LOOK_AGAIN_MS = 15_000;

/**
 * Reads the events and the retries, each as a member of a Kafka group of its own. Kafka balances a group by
 * its count of partitions, so in a single group one process could get all the events and another only retries.
 */
export class GroupConsumer implements Consumer {
  readonly acksInOrder = true;
  readonly #parts: Omit<MemberParts, 'topic'>;
  readonly #writer: Writer;
  readonly #members: Member[] = [];
  #receives = 0;
  #isStopped = false;
  #request: Request | undefined;

  /** A count does not say which topic its message is in, so both keep it. */
  readonly suspects: SuspectStore = {
    raise: async (id) => Math.max(...(await Promise.all(this.#members.map((one) => one.suspects.raise(id))))),
    clear: (id) => Promise.all(this.#members.map((one) => one.suspects.clear(id))),
  };

  constructor(parts: Omit<MemberParts, 'topic'>, writer: Writer) {
    this.#parts = parts;
    this.#writer = writer;
  }

  get readsRetries(): boolean {
    return this.#members.length > 1;
  }

  async join(): Promise<void> {
    const { config, group } = this.#parts;
    await this.#add(config.topic, group);
    await this.#joinRetries();
  }

  receive(max: number): Promise<IncomingMessage[]> {
    return new Promise((resolve) => {
      this.#request = {
        max,
        resolve: (messages): void => {
          this.#withdraw();
          resolve(messages);
        },
      };
      // They take turns to be asked first, so that neither starves the other.
      const members = this.#receives++ % 2 ? this.#members : [...this.#members].reverse();
      for (const member of members) member.ask(this.#request);
    });
  }

  stop(): void {
    this.#isStopped = true;
    this.#withdraw();
  }

  async leave(): Promise<void> {
    this.stop();
    await Promise.all(this.#members.map((member) => member.leave()));
  }

  #withdraw(): void {
    this.#request = undefined;
    for (const member of this.#members) member.ask(undefined);
  }

  async #add(topic: string, group: string): Promise<void> {
    const member = new Member({ ...this.#parts, topic, group });
    await member.join();
    this.#members.push(member);
    member.ask(this.#request);
  }

  /** A subscription to a topic that is missing or forbidden would fail at every poll. */
  async #joinRetries(): Promise<void> {
    const { config, context, group } = this.#parts;
    const isOver = (): boolean => context.signal.aborted || this.#isStopped;
    const topic = retryTopic(config.topic, group);
    const exists = !isOver() && (await this.#writer.partitionsOf(topic).then(Boolean, () => false));
    if (isOver()) return;
    if (exists) await this.#add(topic, retryGroup(group));
    else setTimeout(() => void this.#joinRetries().catch(context.lost), LOOK_AGAIN_MS).unref();
  }
}
