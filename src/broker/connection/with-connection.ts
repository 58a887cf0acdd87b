import { asyncScheduler, type SchedulerLike } from 'rxjs';
import type { Settings } from '../options.js';
import { Session } from './session.js';
import type { Connection, Transport } from '../adapter.js';

/** Calls the adapter. If that fails, or takes longer than `connectTimeoutMs`, the connection ends. */
export type Step = <T>(work: () => Promise<T>) => Promise<T>;

/** Does some work on a connection of its own, which needs no bus. */
export async function withConnection<T>(
  transport: Transport,
  { connectTimeoutMs }: Settings,
  work: (connection: Connection, step: Step) => Promise<T>,
  scheduler: SchedulerLike = asyncScheduler,
): Promise<T> {
  const session = new Session(transport, { scheduler, warn: () => {} });
  try {
    await session.open(connectTimeoutMs);
    return await work(session.connection, (call) => session.within(connectTimeoutMs, call));
  } finally {
    await session.close();
  }
}
