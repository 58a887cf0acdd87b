import type { Connection, ConnectionContext, IncomingMessage } from '../../../broker/adapter.js';
import type { BrokerTransport } from '../../../broker/create-transport.js';
import { faultsOf } from '../../../broker/faults.js';
import type { BusTransport, TransportHost, TransportLink } from '../../../bus/transport-link.js';
import type { Scene } from '../run/scene.js';
import { idIn, type TrialBroker } from './trial-broker.js';
import { Wire } from './wire.js';

const LATENCY_MS = 1000;

/** With no reason, each abort would make an error, and its stack. */
const OVER = 'The connection is over';

const decoder = /* @__PURE__ */ new TextDecoder();

interface UplinkSettings {
  readonly batch: number | undefined;
  /** Called just before an event that the broker has handed out before reaches the process. */
  redelivered(eventId: string): void;
}

/** The transport of one process under test, with the ways in which it can break. */
export class Uplink implements BusTransport {
  readonly #scene: Scene;
  readonly #broker: TrialBroker;
  readonly #settings: UplinkSettings;
  #host!: TransportHost;
  #transport!: BrokerTransport;
  #link!: TransportLink;
  #connection: { readonly wire: Wire; readonly end: AbortController } | undefined;

  constructor(scene: Scene, broker: TrialBroker, settings: UplinkSettings) {
    this.#scene = scene;
    this.#broker = broker;
    this.#settings = settings;
  }

  get isWriting(): boolean {
    return !!this.#connection?.wire.isWriting;
  }

  attach(host: TransportHost): TransportLink {
    this.#host = host;
    this.renew();
    return {
      send: (event, options) => this.#link.send(event, options),
      start: () => this.#link.start(),
      stop: () => this.#link.stop(),
      close: () => this.#link.close(),
    };
  }

  /** The process notices, and connects again. */
  disconnect(): void {
    faultsOf(this.#transport).disconnect();
  }

  /** The broker sees the connection end. The process notices nothing, and never gets another answer. */
  cut(): void {
    this.#connection?.end.abort(OVER);
  }

  /** Ends the transport with nothing flushed. The publishes that it still has are rejected. */
  destroy(): Promise<void> {
    faultsOf(this.#transport).crash();
    return this.#link.close();
  }

  /** Gives the bus a new transport, which is yet to be started. */
  renew(): void {
    this.#transport = this.#broker.transport((context) => this.#open(context));
    this.#link = this.#transport.attach(this.#host);
  }

  #open(context: ConnectionContext): Connection {
    const end = new AbortController();
    const { signal } = end;
    context.signal.addEventListener('abort', () => end.abort(OVER));
    const wire = new Wire(this.#scene, {
      signal,
      latencyMs: Math.min(LATENCY_MS, this.#broker.settings.sendTimeoutMs - 1),
      batch: this.#settings.batch,
      arrived: (message) => this.#arrived(message),
    });
    this.#connection = { wire, end };
    return wire.carry(this.#broker.connect({ ...context, signal }));
  }

  #arrived({ attempt, body }: IncomingMessage): void {
    this.#broker.handedOut++;
    if (attempt > 1) this.#settings.redelivered(idIn(decoder.decode(body)));
  }
}
