import { BehaviorSubject, Subscription, type Observable } from 'rxjs';
import type { Bus } from '../bus/bus.js';
import { internalsOf } from '../bus/internals.js';
import type { TransportLink } from '../bus/transport-link.js';
import type { Transport } from './adapter.js';
import { Connector, type ConnectionState } from './connection/connector.js';
import { contextOf } from './context.js';
import type { Settings } from './options.js';
import { Intake } from './receive/intake.js';
import { emptyStats, type TransportStats } from './stats.js';

export interface Feeder {
  readonly state$: Observable<ConnectionState>;
  readonly stats: () => TransportStats;
  /** Gives back what has not begun, waits for the rest, and closes. The bus's shutdown does the same. */
  readonly stop: () => Promise<void>;
}

/** Until it is unsubscribed, the bus's shutdown stops `link`, and waits for it to close. */
export function joinShutdown(bus: object, link: Pick<TransportLink, 'stop' | 'close'>): Subscription {
  const { links } = internalsOf(bus).publisher.core;
  links.add(link);
  return new Subscription(() => links.delete(link));
}

/**
 * Delivers a group's messages to a bus that does not publish to that broker, by the rules of any transport.
 * It begins at once, and tries until it connects, with warnings.
 */
export function feedBus(bus: Bus, transport: Transport, settings: Settings): Feeder {
  const internals = internalsOf(bus);
  const state = new BehaviorSubject<ConnectionState>({ status: 'idle' });
  const stats = emptyStats();
  const context = contextOf(
    { scheduler: bus.scheduler, warn: (warning) => internals.warn(warning) },
    { transport, settings, stats },
  );
  const intake = new Intake(
    context,
    bus,
    new Connector(
      context,
      () => true,
      (next) => state.next(next),
    ),
  );
  let closed: Promise<void> | undefined;
  const close = (): Promise<void> =>
    (closed ??= intake.close().then(() => {
      joined.unsubscribe();
      state.complete();
    }));
  const joined = joinShutdown(bus, { stop: () => intake.stop(), close });
  intake.keepTrying();

  return {
    state$: state.asObservable(),
    stats: () => ({ ...stats }),
    async stop() {
      intake.stop(internals.state === 'open');
      await intake.emptied();
      await close();
    },
  };
}
