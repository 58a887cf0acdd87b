import { Exchange } from '../../adapters/memory/broker.js';
import { connect } from '../../adapters/memory/connection.js';
import { assembleTransport, type BrokerTransport } from '../../broker/create-transport.js';
import type { Settings } from '../../broker/options.js';
import { readRedeliveryNote } from '../../broker/wire/note.js';
import type { Connection, IncomingMessage } from '../../broker/adapter.js';

const GROUP = 'default';

/** The longest wait for a reconnection, or for another look at what was set aside, whatever the options. */
const SHORTEST_PATIENCE_MS = 2000;

export interface BrokerHooks {
  /** Resolves when an acknowledgement may reach the broker. */
  turn(): Promise<void>;
  redelivered(eventId: string): void;
}

/** The memory broker, with each acknowledgement as a move, so that a fault can come between it and its work. */
export class TrialBroker {
  readonly transport: BrokerTransport;
  readonly #exchange = new Exchange();
  readonly #hooks: BrokerHooks;
  readonly #patienceMs: number;
  #progress = { count: -1, time: 0 };

  constructor(settings: Settings, hooks: BrokerHooks) {
    this.#hooks = hooks;
    this.#patienceMs = 2 * Math.max(settings.maxRedeliveryDelayMs, SHORTEST_PATIENCE_MS);
    this.transport = assembleTransport(
      {
        name: 'The memory broker',
        connect: async (context) => this.#watch(connect(this.#exchange, context)),
      },
      { ...settings, group: GROUP },
    );
  }

  get isEmpty(): boolean {
    const { waiting, unacknowledged, retrying } = this.#exchange.join(GROUP).depth(0);
    return !waiting && !unacknowledged && !retrying;
  }

  /**
   * Until when timers are worth firing for the messages that are left. One that no listener takes stays for
   * ever, so this is some time after the last sign of progress.
   */
  patientUntil(deliveries: number, now: number): number {
    const count = deliveries + this.transport.stats().redelivered;
    if (count !== this.#progress.count) this.#progress = { count, time: now };
    return this.#progress.time + this.#patienceMs;
  }

  #watch(connection: Connection): Connection {
    return {
      ...connection,
      consume: async (...args) => {
        const consumer = await connection.consume(...args);
        return {
          ...consumer,
          receive: async (max) => (await consumer.receive(max)).map((message) => this.#handOut(message)),
        };
      },
    };
  }

  #handOut(message: IncomingMessage): IncomingMessage {
    if (message.attempt > 1 || message.note !== undefined) {
      this.#hooks.redelivered((JSON.parse(new TextDecoder().decode(message.body)) as { id: string }).id);
    }
    // One that circles for want of a listener must not keep the run moving.
    if (readRedeliveryNote(message.note).setAside) return message;
    return { ...message, ack: () => this.#hooks.turn().then(() => message.ack()) };
  }
}
