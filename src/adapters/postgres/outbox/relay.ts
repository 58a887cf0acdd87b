import type { Bus } from '../../../bus/bus.js';
import { BusClosedError } from '../../../bus/errors.js';
import { internalsOf } from '../../../bus/internals.js';
import { feedBus } from '../../../broker/feed-bus.js';
import { settingsFrom, type TransportOptions } from '../../../broker/options.js';
import { checkOptions, milliseconds } from '../../../support/check.js';
import type { OutboxConfig } from './own-connection.js';
import { Sender } from './sender.js';
import { GROUP, tableTransport } from './table-transport.js';

export interface RelayOptions extends Pick<
  TransportOptions,
  | 'maxDeliveries'
  | 'redeliveryDelayMs'
  | 'maxRedeliveryDelayMs'
  | 'topics'
  | 'maxHeld'
  | 'maxHoldMs'
  | 'absentListenerMs'
> {
  /** How many rows the relay works on at once. The default is 500. */
  prefetch?: number | undefined;
  /** How often it looks for rows and for dead relays. The default is 1 s, or 100 ms behind a pooler. */
  pollMs?: number | undefined;
  /** How long it may be silent before its rows go to another. The default is 30 s. */
  claimIdleMs?: number | undefined;
}

export interface Relay {
  /** Finishes what has begun, gives back the other rows, and closes its connection. It never rejects. */
  readonly stop: () => Promise<void>;
}

export const CLAIM_IDLE_MS = 30_000;

export function startRelay(bus: Bus, outbox: OutboxConfig, options: RelayOptions): Relay {
  const call = 'outbox.relay';
  const internals = internalsOf(bus);
  const shared = ['', () => true] as const;
  const forListeners = ['left out, since the bus has a transport', () => !internals.transport] as const;
  checkOptions(call, options, {
    pollMs: milliseconds(1),
    claimIdleMs: milliseconds(100),
    prefetch: shared,
    maxDeliveries: shared,
    redeliveryDelayMs: shared,
    maxRedeliveryDelayMs: shared,
    topics: forListeners,
    maxHeld: forListeners,
    maxHoldMs: forListeners,
    absentListenerMs: forListeners,
  });
  const { pollMs, claimIdleMs = outbox.claimIdleMs, prefetch = 500, ...rest } = options;
  const settings = settingsFrom(call, { ...rest, prefetch, group: GROUP }, {});
  if (outbox.pool.options?.max === 1) {
    throw new TypeError(
      `${call}: the relay keeps a connection to itself, so the pool's max must be 2 or more`,
    );
  }
  if (internals.state !== 'open') throw new BusClosedError('Cannot relay: the bus was shut down');

  const config = { ...outbox, isRelay: true, pollMs, claimIdleMs };
  const relay = internals.transport
    ? new Sender(bus, config, settings)
    : feedBus(bus, tableTransport(config), settings);
  return { stop: () => relay.stop() };
}
