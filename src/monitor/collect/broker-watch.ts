import type { Subscription } from 'rxjs';
import type { BusTransport } from '../../bus/transport-link.js';
import type { BrokerTransport, ConnectionState, GroupDepth, ListenerDepth } from '../../broker/index.js';
import type { BrokerReport, LaneSummary } from '../broker-types.js';
import { DepthGauge, depthReportOf } from './depth-gauge.js';

/** Whether `createTransport` made it. One that only has `attach` tells nothing of its broker. */
export const isBroker = (transport: BusTransport | undefined): transport is BrokerTransport =>
  transport !== undefined && 'state$' in transport;

function laneOf(listener: ListenerDepth): LaneSummary {
  const {
    app = null,
    name,
    index,
    patterns,
    state,
    waiting,
    unacknowledged,
    oldestAgeMs,
    retrying,
  } = listener;
  return {
    app,
    name,
    occurrence: index + 1,
    pattern: patterns.join(', '),
    state,
    waiting,
    unacknowledged,
    oldest_age_ms: oldestAgeMs,
    retrying,
    blocked: listener.blocked.map(({ key = null, eventId, topic, error, failures, since }) => ({
      key,
      event_id: eventId,
      topic,
      error,
      failures,
      since,
    })),
  };
}

/** Follows a transport's connection, its counts, and what its broker holds. */
export class BrokerWatch {
  readonly transport: BrokerTransport;
  readonly subscription: Subscription;
  readonly #gauge: DepthGauge<GroupDepth>;
  #state: ConnectionState = { status: 'idle' };

  constructor(transport: BrokerTransport) {
    this.transport = transport;
    this.#gauge = new DepthGauge(transport);
    this.subscription = transport.state$.subscribe((state) => {
      this.#state = state;
      this.#gauge.latest = {};
    });
  }

  get status(): ConnectionState['status'] {
    return this.#state.status;
  }

  /** Why the broker is away, if it is. One that nobody has tried to reach yet is not. */
  get problem(): string | undefined {
    const { status, error } = this.#state;
    return status === 'connected' || status === 'closed' ? undefined : error?.message;
  }

  async refresh(): Promise<void> {
    if (this.#canAsk) await this.#gauge.refresh();
  }

  report(): BrokerReport {
    const { setAside, deadLettered, ...counts } = this.transport.stats();
    const latest = this.#canAsk ? this.#gauge.latest : {};
    return {
      status: this.status,
      error: this.problem ?? null,
      group: this.transport.group ?? null,
      messages: { ...counts, set_aside: setAside, dead_lettered: deadLettered },
      ...depthReportOf(latest),
      listeners: latest.answer?.listeners?.map(laneOf) ?? null,
    };
  }

  /** Without the bus's connection, each reading would open one of its own. */
  get #canAsk(): boolean {
    return this.status === 'connected' && this.transport.group !== undefined;
  }
}
