import { setTimeout as delay } from 'node:timers/promises';
import type {
  Consumer,
  ConsumerContext,
  IncomingMessage,
  LaneMessage,
  LaneReader,
} from '../../../broker/adapter.js';
import { Bell } from '../amqp/bell.js';
import { groupStateOf } from '../group/lanes.js';
import { SuspectMarks } from '../group/suspects.js';
import { laneSource, type Source } from '../topology.js';
import { Keeper } from './keeper.js';
import type { Membership } from './membership.js';
import { OpenLane } from './open-lane.js';
import type { Reader } from './reader.js';
import { Sorter } from './sorter.js';

/** How long `close` waits for the sorter to finish its copies. A full lane may have no room for them. */
const SORTER_MS = 3000;

/** Keeps a member's readers in step with the group's state. */
export class GroupConsumer implements Consumer {
  readonly suspects: SuspectMarks;
  readonly member = {
    announce: (announcement: string) => this.#membership.change({ announcement }),
    open: (name: string, ready: () => void) => this.#open(name, ready),
    hold: (name: string, message: LaneMessage) => this.#hold(name, message),
  };

  readonly #membership: Membership;
  readonly #prefetch: number;
  readonly #changed: ConsumerContext['changed'];
  readonly #keeper: Keeper;
  readonly #lanes = new Set<OpenLane>();
  /** By lane, the readers that only have what `hold` has stored. */
  readonly #holders = new Map<string, Reader>();
  readonly #arrival = new Bell();
  /** It reads the group's queue itself while no lane is ordered. Else it is ready to sort it. */
  #events: Reader | undefined;
  #sorter: Sorter | undefined;
  #sorted: Reader | undefined;
  #sorterEnded: Promise<void> | undefined;
  /** It subscribes at the first `receive`, by when the record says whether order is needed. */
  #state: 'joined' | 'receiving' | 'stopped' | 'closed' = 'joined';
  #lastTold: string | undefined;

  constructor(membership: Membership, prefetch: number, { changed }: ConsumerContext) {
    const { group, log } = membership;
    this.#membership = membership;
    this.#prefetch = prefetch;
    this.#changed = changed;
    this.#keeper = new Keeper(membership);
    this.suspects = new SuspectMarks(group.queues, group.topology.suspects);
    log.onChange = () => this.#follow();
    group.context.signal.addEventListener('abort', () => this.#end());
    this.#follow();
  }

  async receive(max: number): Promise<IncomingMessage[]> {
    if (this.#state === 'joined') {
      this.#state = 'receiving';
      this.#arrangeQueue();
    }
    while (this.#state === 'receiving') {
      const sorted = this.#take(this.#sorted, max);
      const messages = sorted.concat(this.#take(this.#events, max - sorted.length));
      if (messages.length > 0) return messages;
      await this.#arrival.next();
    }
    return [];
  }

  stop(): void {
    if (this.#state === 'closed') return;
    this.#state = 'stopped';
    this.#events?.close();
    this.#sorted?.close();
    this.#closeSorter();
    this.#arrival.ring();
  }

  async close(): Promise<void> {
    this.stop();
    this.#end();
    await Promise.race([this.#sorterEnded, delay(SORTER_MS, undefined, { ref: false })]);
    await this.#membership.leave();
  }

  #end(): void {
    this.#state = 'closed';
    this.#keeper.close();
  }

  #take(reader: Reader | undefined, max: number): IncomingMessage[] {
    return reader && this.#membership.isCurrent ? reader.take(max) : [];
  }

  #follow(): void {
    if (this.#state === 'closed') return;
    this.#arrangeQueue();
    for (const lane of this.#lanes) lane.review();
    this.#keeper.review();
    this.#membership.wakeReaders();
    this.#arrival.ring();

    const state = groupStateOf(this.#membership.log.state);
    const told = JSON.stringify([state.record?.revision, state.members]);
    if (told === this.#lastTold) return;
    this.#lastTold = told;
    this.#changed(state);
  }

  #arrangeQueue(): void {
    if (this.#state !== 'joined' && this.#state !== 'receiving') return;
    const { record, sources } = this.#membership.log.state;
    const share = (source: Source): Reader | undefined =>
      this.#state === 'receiving'
        ? this.#membership.read({
            source,
            mode: 'shared',
            prefetch: this.#prefetch,
            ready: this.#arrival.ring,
          })
        : undefined;
    if ('sorted' in sources) this.#sorted ??= share('sorted');
    if (record?.ordered.length) {
      this.#events?.vacate();
      this.#events = undefined;
      this.#sorter ??= new Sorter(this.#membership);
    } else {
      this.#closeSorter();
      this.#events ??= share('events');
    }
  }

  #closeSorter(): void {
    if (this.#sorter) this.#sorterEnded = this.#sorter.close();
    this.#sorter = undefined;
  }

  #open(name: string, ready: () => void): LaneReader {
    const lane = new OpenLane(name, this.#membership, this.#keeper, this.#prefetch, ready);
    this.#lanes.add(lane);
    return {
      take: (max) => lane.take(max),
      close: () => {
        lane.close();
        this.#lanes.delete(lane);
      },
    };
  }

  async #hold(name: string, { body, headers, note }: LaneMessage): Promise<IncomingMessage> {
    const source = laneSource(name);
    const holder =
      this.#holders.get(name) ??
      this.#membership.read({ source, mode: 'shared', prefetch: 1, ready() {}, mayBegin: () => false });
    this.#holders.set(name, holder);
    const held = await holder.hold({ body, headers, note });
    const forget = (): boolean => this.#holders.get(name) === holder && this.#holders.delete(name);
    return {
      ...held,
      release() {
        // The lane's readers get it when the holder has ended. Its listener gives back the others too.
        forget();
        holder.close();
        return held.release!();
      },
    };
  }
}
