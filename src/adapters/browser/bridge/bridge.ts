import { Subscription } from 'rxjs';
import type { Bus } from '../../../bus/bus.js';
import { BusClosedError } from '../../../bus/errors.js';
import type { AnyEvents, Pattern } from '../../../bus/events.js';
import { aName, aSignal, check, checkOptions } from '../../../support/check.js';
import { onAbort } from '../../../support/on-abort.js';
import { Junction } from './junction.js';
import { bridgeOverChannel } from './over-channel.js';
import { bridgeOverPort } from './over-port.js';
import { aPort, isBroadcast, type BridgePort } from './port.js';

export interface BridgeOptions<Events = AnyEvents> {
  /** The patterns of the events that this bus sends. The default is all. The other side chooses its own. */
  topics?: Pattern<Events> | readonly Pattern<Events>[] | undefined;
  /** Aborting it ends the bridge. */
  signal?: AbortSignal | undefined;
}

const bridged = /* @__PURE__ */ new WeakSet<BridgePort>();

/**
 * Joins a bus to those that are bridged to the other end of a port or a channel. An event keeps its id, source
 * and extensions, and reaches each bus once. Over a port, a publisher outside any handler waits for the other
 * side's handlers, and a handler's publish does not.
 *
 * The bridge ends when it is unsubscribed, or the bus has shut down. It never closes the port.
 *
 * @example
 * bridge(bus, new Worker(url), { topics: 'image.*' }); // In the page
 * bridge(bus, self, { topics: 'thumbnail.*' }); // In the worker
 */
export function bridge<Events>(
  bus: Bus<Events>,
  port: BridgePort,
  options: BridgeOptions<NoInfer<Events>> = {},
): Subscription {
  const junction = Junction.of(bus as unknown as Bus);
  check('bridge', 'port', port, aPort);
  checkOptions('bridge', options, {
    topics: ['a pattern, or an array of them', (topics) => [topics].flat().every(aName[1])],
    signal: aSignal,
  });
  const { state, transport } = junction.internals;
  if (state !== 'open') throw new BusClosedError('Cannot bridge: the bus was shut down');
  if (transport) {
    throw new TypeError(
      'bridge: the bus has a transport. Give the other side that transport too, or bridge a second bus',
    );
  }
  if (bridged.has(port)) throw new TypeError('bridge: the port has a bridge already. End that one first');
  const { topics = '*', signal } = options;
  if (signal?.aborted) return Subscription.EMPTY;

  const life = (isBroadcast(port) ? bridgeOverChannel : bridgeOverPort)(junction, port, [topics].flat());
  bridged.add(port);
  life.add(() => bridged.delete(port));
  life.add(signal && onAbort(signal, () => life.unsubscribe()));
  life.add(junction.internals.publisher.core.closed$.subscribe(() => life.unsubscribe()));
  return life;
}
