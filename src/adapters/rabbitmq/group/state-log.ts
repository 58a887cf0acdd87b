import { randomUUID } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import type { Channel, ConsumeMessage } from 'amqplib';
import type { ConnectionContext, GroupRecord } from '../../../broker/adapter.js';
import { Bell } from '../amqp/bell.js';
import type { Queues } from '../amqp/queues.js';
import { watch } from '../amqp/socket.js';
import { Turns } from '../amqp/turns.js';
import type { Queue, Source } from '../topology.js';

export interface Seat {
  readonly announcement?: string;
  /** The lanes that the member has open. */
  readonly reads: readonly Source[];
  /** The lanes that it keeps in use because nobody reads them. */
  readonly keeps: readonly Source[];
}

/** It is stored: a later version must keep these meanings. */
export interface State {
  readonly record?: GroupRecord;
  readonly members: Readonly<Record<string, Seat>>;
  /** AMQP cannot list queues. These are the sources that exist, each with how many hold queues it has. */
  readonly sources: Readonly<Partial<Record<Source, number>>>;
}

interface Entry {
  readonly format: 1;
  readonly id: string;
  readonly version: number;
  /** The offset of the entry that it builds on, which is known to have counted. */
  readonly after?: number | undefined;
  readonly state: State;
}

export const NO_STATE: State = { members: {}, sources: { events: 0 } };

/** A stream gives no sign that it is empty. After this long without an entry, one is written. */
const SILENCE_MS = 1000;

function readEntry({ content, properties }: ConsumeMessage): { offset: number; entry: Entry | undefined } {
  const offset = properties.headers!['x-stream-offset'] as number;
  try {
    const entry = JSON.parse(content.toString()) as Entry;
    return { offset, entry: entry.format === 1 ? entry : undefined };
  } catch {
    return { offset, entry: undefined };
  }
}

/**
 * The state that a group's members share, in a stream: the one kind of queue that many can read without
 * taking from it. Each entry is a whole state, so the broker may discard old ones. Of the entries that claim
 * a version, the first counts, and a writer reads on to learn whether that was its own.
 */
export class StateLog {
  /** Rings at each entry. */
  readonly bell = new Bell();
  state = NO_STATE;
  version = 0;
  /** Called with each new state, before anything that waits for it goes on. */
  onChange: (() => void) | undefined;

  readonly #queues: Queues;
  readonly #queue: Queue;
  readonly #context: ConnectionContext;
  readonly #updates = new Turns();
  /** The offsets of the entry that gave `state`, and of the last that was read. */
  #stateOffset: number | undefined;
  #readOffset = -1;
  /** The entry that is being written, and whether it counted. */
  #own: { id: string; counted?: boolean } | undefined;
  #channel: Channel | undefined;

  constructor(queues: Queues, queue: Queue, context: ConnectionContext) {
    this.#queues = queues;
    this.#queue = queue;
    this.#context = context;
  }

  /** Makes the stream if it is new, reads the present state, and follows it from then on. */
  async open(isNew: boolean): Promise<this> {
    await this.#queues.route(this.#queue);
    if (isNew) await this.#writeFirst();
    const { offset, entry } = await this.#last();
    const channel = (this.#channel = watch(await this.#queues.openChannel(), this.#context));
    await this.#follow(channel, entry?.after ?? 'first', (message) => this.#read(message));
    await this.bell.until(() => this.#readOffset >= offset);
    return this;
  }

  /** Resolves when `state` includes all that was written before the call. */
  async catchUp(): Promise<void> {
    const { offset } = await this.#last();
    await this.bell.until(() => this.#readOffset >= offset);
  }

  /**
   * Stores what `change` makes of the state, and calls it again if another writer came first. Resolves to
   * false if `change` returns nothing.
   */
  update(change: (state: State) => State | undefined): Promise<boolean> {
    return this.#updates.take(async () => {
      for (let losses = 0; ; losses++) {
        const state = change(this.state);
        if (!state) return false;
        const own: { id: string; counted?: boolean } = (this.#own = { id: randomUUID() });
        await this.#write({
          format: 1,
          id: own.id,
          version: this.version + 1,
          after: this.#stateOffset,
          state,
        });
        await this.bell.until(() => own.counted !== undefined);
        if (own.counted) return true;
        await delay(Math.random() * Math.min(10 * 2 ** losses, 250));
      }
    });
  }

  async close(): Promise<void> {
    await this.#channel?.close();
  }

  #read(message: ConsumeMessage): void {
    const { offset, entry } = readEntry(message);
    const counts = entry !== undefined && entry.version > this.version;
    this.#readOffset = offset;
    if (this.#own && entry?.id === this.#own.id) this.#own.counted = counts;
    if (counts) {
      ({ state: this.state, version: this.version } = entry);
      this.#stateOffset = offset;
      this.onChange?.();
    }
    this.bell.ring();
  }

  /** The stream's last entry, whether or not it counts. Unless there is none, that takes no publish. */
  async #last(): Promise<ReturnType<typeof readEntry>> {
    const channel = await this.#queues.openChannel();
    const arrival = new Bell();
    let last: ConsumeMessage | undefined;
    await this.#follow(channel, 'last', (message) => {
      last = message;
      arrival.ring();
    });
    if (!(await arrival.until(() => last !== undefined, SILENCE_MS))) {
      this.#writeFirst().catch(this.#context.lost);
      await arrival.until(() => last !== undefined);
    }
    // 'last' is a chunk of entries, and the rest of it comes before this answer.
    await channel.close();
    return readEntry(last!);
  }

  async #follow(
    channel: Channel,
    from: number | 'first' | 'last',
    read: (message: ConsumeMessage) => void,
  ): Promise<void> {
    const { name } = this.#queue;
    const onMessage = (message: ConsumeMessage | null): void => {
      if (!message) return this.#context.lost(new Error(`the broker cancelled the consumer of '${name}'`));
      // On a stream this only gives credit, which the short read of `#last` has enough of.
      if (from !== 'last') channel.ack(message);
      read(message);
    };
    await channel.prefetch(10_000);
    await channel.consume(name, onMessage, { arguments: { 'x-stream-offset': from } });
  }

  /** Version 0 never counts, so it does no harm in a stream that was not empty after all. */
  #writeFirst(): Promise<void> {
    return this.#write({ format: 1, id: '', version: 0, state: NO_STATE });
  }

  #write(entry: Entry): Promise<void> {
    const headers = { 'content-type': 'application/json' };
    return this.#queues.send(this.#queue, { body: Buffer.from(JSON.stringify(entry)), headers });
  }
}
