import type { Redis } from 'ioredis';
import type {
  ConnectionContext,
  Consumer,
  ConsumerContext,
  IncomingMessage,
  LaneMessage,
  LaneReader,
  Member,
  SuspectStore,
} from '../../broker/adapter.js';
import type { Changes } from './changes.js';
import { classify } from './client.js';
import { readState, type Group } from './group.js';
import type { Lease } from './lease.js';
import { StreamMessage } from './message.js';
import { ANNOUNCE, LOOK, type LookReply } from './scripts/members.js';
import type { StateReply } from './scripts/state.js';
import { TAKE, type TakeReply } from './scripts/take.js';

/** How often a member looks for what others have changed: the record, the members, and what waits for it. */
const LOOK_MS = 250;

/** The group's own queue, where a lane is named. */
const QUEUE = '';

interface Parts {
  readonly context: ConnectionContext;
  readonly changed: ConsumerContext['changed'];
  /** A blocking read holds its socket, so it gets its own. */
  readonly reader: Redis;
  readonly group: Group;
  readonly changes: Changes;
  readonly lease: Lease;
}

/**
 * One member of a group. It takes messages only by a script, which claims their keys and checks the group's version
 * in the same step. A script cannot block, so an idle member reads one entry for the consumer `arriving`, only to
 * be woken. Whichever member takes next finds that entry there.
 */
export class StreamConsumer implements Consumer, Member {
  readonly suspects: SuspectStore;
  readonly member: Member = this;
  readonly #parts: Parts;
  /** What to call when a lane may have more. */
  readonly #ready = new Map<string, () => void>();
  /** The version of the group's state that `changed` last got. */
  #version = '0';
  /** The queue may have something for this member. */
  #mayHaveMore = true;
  #receiving: Promise<unknown> | undefined;
  #isReading = false;
  #isStopped = false;
  #wake: (() => void) | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(parts: Parts) {
    const { context, group, changes, lease } = parts;
    this.#parts = parts;
    this.suspects = group.suspects();
    this.#ready.set(QUEUE, () => this.#stir());
    changes.onApplied = ([, lanesWithMore, lost]): void => {
      lease.reportLost(lost);
      this.#tell(lanesWithMore);
    };
    context.signal.addEventListener('abort', () => {
      clearTimeout(this.#timer);
      this.#isStopped = true;
      this.#wake?.();
    });
    this.#lookLater();
  }

  receive(max: number): Promise<IncomingMessage[]> {
    return (this.#receiving = this.#receive(max));
  }

  /** Resolves when nothing more will be taken, and every change has been applied. */
  async finish(): Promise<void> {
    this.stop();
    await this.#receiving;
    await this.#parts.changes.applied;
  }

  stop(): void {
    const { reader } = this.#parts;
    this.#isStopped = true;
    this.#wake?.();
    reader.removeAllListeners('end').removeAllListeners('error');
    reader.on('error', () => {});
    reader.disconnect();
  }

  announce(text: string): Promise<unknown> {
    return this.#parts.group.run(ANNOUNCE, [text]);
  }

  open(lane: string, ready: () => void): LaneReader {
    this.#ready.set(lane, ready);
    return {
      take: (max, except) => this.#take(lane, max, except),
      close: () => void this.#ready.delete(lane),
    };
  }

  async hold(lane: string, message: LaneMessage): Promise<IncomingMessage> {
    const { changes } = this.#parts;
    const { body, headers, note } = message;
    const id = await changes.hold(lane, message);
    return Object.assign(new StreamMessage(changes, lane, id, body), { headers, note });
  }

  async #receive(max: number): Promise<IncomingMessage[]> {
    while (!this.#isStopped) {
      if (this.#mayHaveMore) {
        this.#mayHaveMore = false;
        const messages = await this.#take(QUEUE, max);
        if (messages.length === max) this.#mayHaveMore = true;
        if (!this.#isStopped && messages.length > 0) return messages;
        // Nobody has seen these, so their delivery must not count.
        for (const message of messages) message.release().catch(this.#parts.context.lost);
      } else {
        if (!this.#isReading) void this.#readToBeWoken();
        await new Promise<void>((resolve) => (this.#wake = resolve));
      }
    }
    return [];
  }

  async #take(lane: string, max: number, except: Iterable<string> = []): Promise<StreamMessage[]> {
    const { group, changes, lease } = this.#parts;
    // What was given back must be in its place first, or later messages of its key would pass it.
    await changes.released;
    const reply = await group.run<TakeReply>(TAKE, [this.#version, lane, max, ...except]);
    const [state, idList, entries, lost, isCutShort] = reply;
    this.#learn(state);
    lease.reportLost(lost);
    if (isCutShort) this.#stir();
    const ids = idList.toString().split(' ');
    return entries.map((entry, index) => StreamMessage.of(changes, lane, ids[index]!, entry));
  }

  async #readToBeWoken(): Promise<void> {
    const { context, reader, group, lease } = this.#parts;
    const query = ['GROUP', group.name, 'arriving', 'COUNT', 1, 'BLOCK', lease.renewalMs];
    this.#isReading = true;
    try {
      const entry = await reader.callBuffer('xreadgroup', [...query, 'STREAMS', group.stream, '>']);
      if (entry) this.#mayHaveMore = true;
    } catch (error) {
      if (!this.#isStopped) context.lost(classify(error as Error));
    }
    this.#isReading = false;
    this.#wake?.();
  }

  #stir(): void {
    this.#mayHaveMore = true;
    this.#wake?.();
  }

  #lookLater(): void {
    const { context } = this.#parts;
    if (context.signal.aborted) return;
    this.#timer = setTimeout(() => void this.#look().then(() => this.#lookLater(), context.lost), LOOK_MS);
  }

  async #look(): Promise<void> {
    const [state, lanesWithMore] = await this.#parts.group.run<LookReply>(LOOK, [
      this.#version,
      ...this.#ready.keys(),
    ]);
    this.#learn(state);
    this.#tell(lanesWithMore);
  }

  /** Two requests that are under way at once can bring the same news. */
  #learn(state: StateReply | null): void {
    const version = state?.[0].toString();
    if (!state || version === this.#version) return;
    this.#version = version!;
    this.#parts.changed(readState(state));
  }

  #tell(lanes: Buffer[]): void {
    for (const lane of lanes) this.#ready.get(lane.toString())?.();
  }
}
