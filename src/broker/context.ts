import type { SchedulerLike } from 'rxjs';
import type { TransportHost } from '../bus/transport-link.js';
import { Clock } from '../support/clock.js';
import type { Transport } from './adapter.js';
import type { Settings } from './options.js';
import { Reporter } from './reporter.js';
import type { TransportStats } from './stats.js';

/** What all the parts of one transport share. */
export interface BrokerContext {
  readonly transport: Transport;
  readonly settings: Settings;
  readonly scheduler: SchedulerLike;
  readonly clock: Clock;
  readonly report: Reporter;
  readonly stats: TransportStats;
}

export function contextOf(
  host: Pick<TransportHost, 'scheduler' | 'warn'>,
  given: Pick<BrokerContext, 'transport' | 'settings' | 'stats'>,
): BrokerContext {
  const { scheduler } = host;
  return { ...given, scheduler, clock: new Clock(scheduler), report: new Reporter(host) };
}
