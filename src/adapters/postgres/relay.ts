import type { Bus } from '../../bus/bus.js';
import { BusClosedError } from '../../bus/errors.js';
import { internalsOf } from '../../bus/internals.js';
import { settingsFrom, type TransportOptions } from '../../bus/transport/options.js';
import { checkOptions, milliseconds } from '../../support/check.js';
import type { OutboxConfig } from './own-connection.js';
import { Sender } from './sender.js';

export interface RelayOptions extends Pick<
  TransportOptions,
  'maxDeliveries' | 'redeliveryDelayMs' | 'maxRedeliveryDelayMs'
> {
  /** How many rows the relay works on at once. The default is 500. */
  prefetch?: number;
  /** How often it looks for rows without a notice, and for relays that have died. The default is 1 s. */
  pollMs?: number;
  /** How long it may be silent before its rows go to another. The default is 30 s. */
  claimIdleMs?: number;
}

export interface Relay {
  /** Finishes what has begun, gives back the other rows, and closes its connection. It never rejects. */
  readonly stop: () => Promise<void>;
}

export const RELAY_DEFAULTS = { pollMs: 1000, claimIdleMs: 30_000 };

/** The outbox has one group, so any name will do. */
export const GROUP = 'outbox';

export function startRelay(bus: Bus, outbox: OutboxConfig, options: RelayOptions): Relay {
  const call = 'outbox.relay';
  const internals = internalsOf(bus);
  const shared = ['', () => true] as const;
  checkOptions(call, options, {
    pollMs: milliseconds(1),
    claimIdleMs: milliseconds(100),
    prefetch: shared,
    maxDeliveries: shared,
    redeliveryDelayMs: shared,
    maxRedeliveryDelayMs: shared,
  });
  const { pollMs = outbox.pollMs, claimIdleMs = outbox.claimIdleMs, prefetch = 500, ...rest } = options;
  const settings = settingsFrom(call, { ...rest, prefetch, group: GROUP }, {});
  if (outbox.pool.options?.max === 1) {
    throw new TypeError(
      `${call}: the relay keeps a connection to itself, so the pool's max must be 2 or more`,
    );
  }
  if (internals.state !== 'open') throw new BusClosedError('Cannot relay: the bus was shut down');

  if (!internals.transport) throw new TypeError(`${call}: the bus needs a transport`);

  const config = { ...outbox, pollMs, claimIdleMs };
  const sender = new Sender(bus, config, settings);
  return { stop: () => sender.stop() };
}
