import type { Consumer, IncomingMessage, LaneReader, Member, SuspectStore } from '../../../broker/adapter.js';
import { Doorbell } from '../doorbell.js';
import type { KafkaLanes } from '../lanes/lanes.js';
import type { GroupLog } from '../lanes/log.js';
import { EVERYTHING, sizeOf } from '../ranges.js';
import { oldRetriesOf, type Queue } from '../topics.js';
import { KafkaLaneReader } from './lane-reader.js';
import type { Source, Surroundings } from './source.js';
import { Subscriber } from './subscriber.js';

/** `receive` may return nothing after a wait. */
const RECEIVE_MS = 60_000;

/** One process's part in a group: it reads the group's queue, and the lanes that the bus opens. */
export class GroupConsumer implements Consumer {
  readonly member: Member;
  readonly #around: Surroundings;
  readonly #lanes: KafkaLanes;
  /** Of the group's queue, and perhaps of the retries that an earlier release left. */
  readonly #subscribers: Subscriber[] = [];
  readonly #readers = new Set<KafkaLaneReader>();
  readonly #arrivals = new Doorbell();
  #isStopped = false;

  /** A count does not say which queue or lane its message is in, so all keep it. */
  readonly suspects: SuspectStore = {
    raise: async (id) => Math.max(...(await Promise.all(this.#stores.map((store) => store.raise(id))))),
    clear: (id) => Promise.all(this.#stores.map((store) => store.clear(id))),
  };

  constructor(around: Surroundings, lanes: KafkaLanes, log: GroupLog) {
    this.#around = around;
    this.#lanes = lanes;
    this.member = { announce: (text) => log.announce(text), open: (lane, ready) => this.#open(lane, ready) };
    around.context.signal.addEventListener('abort', () => this.stop());
  }

  async join(main: Queue): Promise<void> {
    const retries = oldRetriesOf(main);
    const left = await this.#around.cluster.backlog(retries);
    if (left.some(({ unfinished }) => sizeOf(unfinished) > 0)) await this.#subscribe(retries);
    await this.#subscribe({ ...main, copiedTo: (place, offset) => this.#lanes.copiedTo(place, offset) });
  }

  async receive(max: number): Promise<IncomingMessage[]> {
    const taken = this.#take(max);
    if (taken.length > 0 || this.#isStopped) return taken;
    await this.#arrivals.wait(RECEIVE_MS);
    return this.#take(max);
  }

  stop(): void {
    this.#isStopped = true;
    this.#arrivals.ring();
  }

  async leave(): Promise<void> {
    this.stop();
    await Promise.all([...this.#subscribers, ...this.#readers].map((one) => one.leave()));
  }

  get #stores(): SuspectStore[] {
    return [...this.#subscribers, ...this.#readers].flatMap(({ suspects }) => suspects ?? []);
  }

  #take(max: number): IncomingMessage[] {
    const taken: IncomingMessage[] = [];
    if (this.#isStopped) return taken;
    for (const subscriber of this.#subscribers) taken.push(...subscriber.take(max - taken.length));
    return taken;
  }

  async #subscribe(source: Omit<Source, 'share' | 'ready'>): Promise<void> {
    const subscriber = new Subscriber(this.#around, {
      ...source,
      share: () => EVERYTHING,
      ready: this.#arrivals.ring,
    });
    await subscriber.join();
    this.#subscribers.push(subscriber);
  }

  #open(lane: string, ready: () => void): LaneReader {
    const reader = new KafkaLaneReader(this.#around, this.#lanes, lane, ready, () =>
      this.#readers.delete(reader),
    );
    this.#readers.add(reader);
    return reader;
  }
}
