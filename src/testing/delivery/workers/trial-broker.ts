import { Exchange } from '../../../adapters/memory/broker.js';
import { connect } from '../../../adapters/memory/connection.js';
import type { Connection, ConnectionContext } from '../../../broker/adapter.js';
import { assembleTransport, type BrokerTransport } from '../../../broker/create-transport.js';
import type { Settings } from '../../../broker/options.js';
import type { DeadLetter } from '../../../broker/wire/letter.js';

const GROUP = 'default';

/** The longest wait for a reconnection, or for a flow's messages to come back after one, whatever the options. */
const SHORTEST_PATIENCE_MS = 10_000;

export const idIn = (body: string): string => (JSON.parse(body) as { id: string }).id;

/** The memory broker of one run, which has one group. */
export class TrialBroker {
  readonly settings: Settings;
  /** How long after the last sign of progress a message that is left may still move. */
  readonly patienceMs: number;
  /** How many messages have reached a process. */
  handedOut = 0;
  readonly #exchange = new Exchange();
  readonly #onSent: (eventId: string) => void;

  constructor(settings: Settings, onSent: (eventId: string) => void) {
    this.settings = settings;
    this.patienceMs = 2 * Math.max(settings.maxRedeliveryDelayMs, SHORTEST_PATIENCE_MS);
    this.#onSent = onSent;
  }

  /** How many messages it has, in the group's queue and in the lanes. */
  get size(): number {
    const { waiting = 0, unacknowledged = 0 } = this.#exchange.join(GROUP).depth(0);
    return waiting + unacknowledged;
  }

  async deadLetters(): Promise<DeadLetter[]> {
    return this.#exchange.join(GROUP).deadLetters.size > 0 ? this.transport().deadLetters.list() : [];
  }

  connect(context: ConnectionContext): Connection {
    const connection = connect(this.#exchange, context);
    return {
      ...connection,
      send: (message) => (this.#onSent(idIn(message.body)), connection.send(message)),
    };
  }

  transport(open = (context: ConnectionContext): Connection => this.connect(context)): BrokerTransport {
    return assembleTransport(
      { name: 'The memory broker', connect: async (context) => open(context) },
      { ...this.settings, group: GROUP },
    );
  }
}
