import type { Connection, Consumer, IncomingMessage, LaneReader, Member } from '../../../broker/adapter.js';
import type { Scene } from '../run/scene.js';

export interface WireSettings {
  /** Aborts when the connection is over. */
  readonly signal: AbortSignal;
  /** How long something may be on its way. It is less than any timeout of the transport's. */
  readonly latencyMs: number;
  /** With `workers`: the most messages to take at once. Taking and arriving are then moves too. */
  readonly batch: number | undefined;
  arrived(message: IncomingMessage): void;
}

/**
 * The network between one process and the memory broker. Each write is a move, so that a fault can come between it
 * and the work before it. Writes keep their order, and those that are on their way when the connection ends are lost.
 */
export class Wire {
  readonly #scene: Scene;
  readonly #settings: WireSettings;
  readonly #writes: (() => void)[] = [];

  constructor(scene: Scene, settings: WireSettings) {
    this.#scene = scene;
    this.#settings = settings;
    settings.signal.addEventListener('abort', () => scene.withdraw(this));
  }

  get isWriting(): boolean {
    return this.#writes.length > 0;
  }

  carry(connection: Connection): Connection {
    return {
      ...connection,
      send: (message) => this.#write(() => connection.send(message)),
      consume: async (...args) => this.#consumer(await connection.consume(...args)),
      deadLetters: (group) => {
        const store = connection.deadLetters(group);
        return { ...store, add: (letter) => this.#write(() => store.add(letter)) };
      },
      lanes: (group) => {
        const lanes = connection.lanes!(group);
        return { ...lanes, add: (...args) => this.#write(() => lanes.add(...args)) };
      },
      close: () => (this.isWriting ? this.#write(() => connection.close()) : connection.close()),
    };
  }

  #consumer(consumer: Consumer): Consumer {
    const { batch } = this.#settings;
    return {
      ...consumer,
      member: this.#member(consumer.member!),
      receive: async (max) => {
        // Whoever asks first gets the next message.
        if (batch) await this.#turn();
        return this.#bring(await consumer.receive(Math.min(max, batch ?? max)));
      },
    };
  }

  #member(member: Member): Member {
    return {
      ...member,
      hold: (...args) => this.#write(async () => this.#message(await member.hold!(...args))),
      open: (...args): LaneReader => {
        const reader = member.open(...args);
        return { ...reader, take: async (...rest) => this.#bring(await reader.take(...rest)) };
      },
    };
  }

  async #bring(messages: IncomingMessage[]): Promise<IncomingMessage[]> {
    const settings = this.#settings;
    if (settings.signal.aborted || (settings.batch && messages.length > 0)) await this.#turn();
    for (const message of messages) settings.arrived(message);
    return messages.map((message) => this.#message(message));
  }

  #message(message: IncomingMessage): IncomingMessage {
    return {
      ...message,
      ack: () => this.#write(() => message.ack()),
      release: () => this.#write(() => message.release!()),
    };
  }

  #write<T>(operation: () => T | Promise<T>): Promise<T> {
    return new Promise((resolve) => {
      this.#writes.push(() => resolve((async (): Promise<T> => operation())()));
      this.#offer(() => this.#writes.shift()!());
    });
  }

  #turn(): Promise<void> {
    return new Promise((resolve) => this.#offer(resolve));
  }

  #offer(move: () => void): void {
    const { signal, latencyMs } = this.#settings;
    if (!signal.aborted) this.#scene.offer(this, move, latencyMs);
  }
}
