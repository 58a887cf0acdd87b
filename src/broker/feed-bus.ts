import { BehaviorSubject, Subscription, type Observable } from 'rxjs';
import { BusClosedError } from '../bus/errors.js';
import { internalsOf } from '../bus/internals.js';
import type { TransportLink } from '../bus/transport-link.js';
import type { ConnectionState } from './connection/connector.js';
import { createLink } from './link.js';
import type { Settings } from './options.js';
import { emptyStats, type TransportStats } from './stats.js';
import type { Transport } from './adapter.js';

export interface Feed {
  readonly state$: Observable<ConnectionState>;
  readonly stats: () => TransportStats;
  /** Like `bus.start`. After a rejection it may be called again. */
  readonly start: () => Promise<void>;
  /** Gives back what has not begun, waits for the rest, and closes. The bus's shutdown does the same. */
  readonly stop: () => Promise<void>;
}

/** Until it is unsubscribed, the bus's shutdown stops `link`, and waits for it to close. */
export function joinShutdown(bus: object, link: Pick<TransportLink, 'stop' | 'close'>): Subscription {
  const { links } = internalsOf(bus).publisher.core;
  links.add(link);
  return new Subscription(() => links.delete(link));
}

/** Delivers a group's messages to a bus that does not publish to that broker, by the rules of any transport. */
export function feedBus(bus: object, transport: Transport, settings: Settings): Feed {
  const { publisher } = internalsOf(bus);
  const { core } = publisher;
  const state = new BehaviorSubject<ConnectionState>({ status: 'idle' });
  const stats = emptyStats();
  const { inbox, close } = createLink(
    publisher,
    { transport, settings, stats },
    (next) => state.next(next),
    () => false,
  );
  let closed: Promise<void> | undefined;
  const link = {
    stop: () => inbox.stop(),
    close: () =>
      (closed ??= close().then(() => {
        joined.unsubscribe();
        state.complete();
      })),
  };
  const joined = joinShutdown(bus, link);

  return {
    state$: state.asObservable(),
    stats: () => ({ ...stats }),
    async start() {
      if (core.state !== 'open') throw new BusClosedError('Cannot start: the bus was shut down');
      await inbox.start();
    },
    async stop() {
      inbox.stop();
      await inbox.emptied();
      await link.close();
    },
  };
}
