import { noop, type SchedulerLike } from 'rxjs';
import { TransportError } from '../errors.js';
import { groupOf, type Settings } from '../options.js';
import type { Session } from '../connection/session.js';
import type { Connection, Depth, Transport } from '../adapter.js';
import { withConnection } from '../connection/with-connection.js';

/** These act on the transport's group, and need no bus. Each waits `connectTimeoutMs` at most for a step. */
export interface GroupCommands {
  /** What the broker holds for the group. */
  readonly depth: () => Promise<Depth>;
  /** Creates the group if it is new, so that the broker keeps events for it before its first consumer. */
  readonly declareGroup: () => Promise<void>;
  /** Removes the group, with its waiting events and its dead letters. Stop its consumers first. */
  readonly deleteGroup: () => Promise<void>;
}

/** The bus's clock and its open connection, where there is a bus. */
type Surroundings = () => { scheduler: SchedulerLike; session: Session | undefined };

export function groupCommands(
  transport: Transport,
  settings: Settings,
  surroundings: Surroundings,
): GroupCommands {
  const { connectTimeoutMs } = settings;

  async function ask(connection: Connection, command: keyof GroupCommands, group: string): Promise<unknown> {
    if (connection[command]) return connection[command](group);
    throw new TransportError('refused', `${transport.name}: the adapter does not offer ${command}`);
  }

  async function onOwnConnection(command: keyof GroupCommands): Promise<unknown> {
    const group = groupOf(command, settings);
    return withConnection(
      transport,
      settings,
      (connection, step) => step(() => ask(connection, command, group)),
      surroundings().scheduler,
    );
  }

  return {
    // It is asked at every scrape, so it uses the bus's connection, which its failure must not end.
    async depth() {
      const { scheduler, session } = surroundings();
      if (!session) return onOwnConnection('depth') as Promise<Depth>;
      const group = groupOf('depth', settings);
      return new Promise((resolve, reject) => {
        const timer = scheduler.schedule(
          () =>
            reject(new TransportError('timeout', `${transport.name}: no answer in ${connectTimeoutMs} ms`)),
          connectTimeoutMs,
        );
        session
          .call(() => ask(session.connection, 'depth', group) as Promise<Depth>)
          .finally(() => timer.unsubscribe())
          .then(resolve, reject);
      });
    },
    declareGroup: () => onOwnConnection('declareGroup').then(noop),
    deleteGroup: () => onOwnConnection('deleteGroup').then(noop),
  };
}
