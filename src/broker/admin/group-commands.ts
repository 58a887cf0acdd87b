import { asyncScheduler, type SchedulerLike } from 'rxjs';
import { aName, check, checkOptions, type Rule } from '../../support/check.js';
import type { Connection, Lanes, Transport } from '../adapter.js';
import type { Session } from '../connection/session.js';
import { withConnection } from '../connection/with-connection.js';
import { TransportError } from '../errors.js';
import { covers } from '../known/matching.js';
import { groupOf, type Settings } from '../options.js';
import { describeListener } from '../reporter.js';
import { areNamesakes } from '../wire/note.js';
import { isOpen, readRoster, SET_ASIDE, type KnownListener, type Roster } from '../wire/record.js';
import { depthOf, type GroupDepth } from './depth.js';
import { editRoster } from './edit-roster.js';

export interface UnblockOptions {
  action: 'retry' | 'dead-letter';
  /** The listener's `key` for the line, as text. The default is every blocked line. */
  key?: string | undefined;
  app?: string | undefined;
}

/** These act on the transport's group, and need no bus. Each waits `connectTimeoutMs` at most for a step. */
export interface GroupCommands {
  /** What the broker holds for the group, and for each listener that the group knows. */
  readonly depth: () => Promise<GroupDepth>;
  /** Creates the group if it is new, so that the broker keeps events for it before its first consumer. */
  readonly declareGroup: () => Promise<void>;
  /** Removes the group, with its waiting events, its lanes and its dead letters. Stop its consumers first. */
  readonly deleteGroup: () => Promise<void>;
  /** Ends a listener's absence, and discards the events in its lane. It rejects while a process has the listener. */
  readonly forgetListener: (name: string, options?: { app?: string | undefined }) => Promise<void>;
  /**
   * Tells the processes to retry the failed head of a `queued` line now, or to make it a dead letter. They do
   * so within a few seconds. Resolves to the number of such lines that they had reported.
   */
  readonly unblock: (name: string, options: UnblockOptions) => Promise<number>;
}

/** The bus's clock and its open connection, where there is a bus. */
type Surroundings = () => { scheduler: SchedulerLike; session: Session | undefined };

/** A process that has missed more commands than this was not connected, and has no blocked line. */
const COMMANDS_KEPT = 50;

const anAction: Rule = ["'retry' or 'dead-letter'", (value) => value === 'retry' || value === 'dead-letter'];

/** An app need be given only to tell two listeners apart. */
function entriesNamed({ listeners }: Roster, name: string, app: string | undefined): KnownListener[] {
  const named = listeners.filter((known) => known.name === name);
  const exact = named.filter((known) => known.app === app);
  const entries = exact.length > 0 || app !== undefined ? exact : named;
  const apps = [...new Set(entries.map((known) => known.app))];
  if (apps.length === 1) return entries;
  throw new TransportError(
    'refused',
    apps.length > 1
      ? `The apps ${JSON.stringify(apps)} each have a listener called ${JSON.stringify(name)}. Give the app too`
      : `The group knows no listener called ${describeListener({ name, app })}`,
  );
}

async function forget(lanes: Lanes, name: string, app: string | undefined): Promise<void> {
  const forgotten = await editRoster(lanes, (roster, live) => {
    const entries = entriesNamed(roster, name, app).filter(
      (known) => !isOpen(known) || !live.some((copy) => covers(copy, known)),
    );
    if (entries.length === 0) {
      throw new TransportError(
        'refused',
        `A running process has the listener ${describeListener({ name, app })}. Remove it there first`,
      );
    }
    roster.listeners = roster.listeners.filter((known) => !entries.includes(known));
    return entries;
  });
  for (const { lane } of forgotten) await lanes.remove(lane);
}

function unblock(lanes: Lanes, name: string, { action, key, app }: UnblockOptions): Promise<number> {
  return editRoster(lanes, (roster, live) => {
    const known = entriesNamed(roster, name, app)[0]!;
    const command = { serial: ++roster.serial, ...(known.app && { app: known.app }), name, action, key };
    roster.commands = [...roster.commands, command].slice(-COMMANDS_KEPT);
    const lines = live.filter((copy) => areNamesakes(copy, known)).flatMap(({ blocked = [] }) => blocked);
    return lines.filter((line) => key === undefined || line.key === key).length;
  });
}

/** The lanes go last, so that they are kept if the broker refuses to delete the group. */
async function deleteGroup(connection: Connection, group: string): Promise<void> {
  const lanes = connection.lanes?.(group);
  const { listeners, setAside } = readRoster((await lanes?.read())?.record);
  await connection.deleteGroup!(group);
  for (const { lane, used } of listeners) if (used) await lanes!.remove(lane);
  if (setAside > 0) await lanes!.remove(SET_ASIDE);
}

export function groupCommands(
  transport: Transport,
  settings: Settings,
  surroundings: Surroundings = () => ({ scheduler: asyncScheduler, session: undefined }),
): GroupCommands {
  const { connectTimeoutMs } = settings;
  type Member = 'depth' | 'declareGroup' | 'deleteGroup' | 'lanes';
  type Work<T> = (connection: Connection, group: string) => Promise<T>;

  async function ask<T>(connection: Connection, member: Member, group: string, work: Work<T>): Promise<T> {
    if (connection[member]) return work(connection, group);
    throw new TransportError('refused', `${transport.name}: the adapter does not offer ${member}`);
  }

  async function onOwnConnection<T>(call: string, member: Member, work: Work<T>): Promise<T> {
    const group = groupOf(call, settings);
    return withConnection(
      transport,
      settings,
      (connection, step) => step(() => ask(connection, member, group, work)),
      surroundings().scheduler,
    );
  }

  return {
    // It is asked at every scrape, so it uses the bus's connection, which its failure must not end.
    async depth() {
      const { scheduler, session } = surroundings();
      if (!session) return onOwnConnection('depth', 'depth', depthOf);
      const group = groupOf('depth', settings);
      return new Promise((resolve, reject) => {
        const timer = scheduler.schedule(
          () =>
            reject(new TransportError('timeout', `${transport.name}: no answer in ${connectTimeoutMs} ms`)),
          connectTimeoutMs,
        );
        session
          .call(() => ask(session.connection, 'depth', group, depthOf))
          .finally(() => timer.unsubscribe())
          .then(resolve, reject);
      });
    },
    declareGroup: () =>
      onOwnConnection('declareGroup', 'declareGroup', async (connection, group) => {
        await connection.declareGroup!(group);
      }),
    deleteGroup: () => onOwnConnection('deleteGroup', 'deleteGroup', deleteGroup),
    async forgetListener(name, options = {}) {
      check('forgetListener', 'name', name, aName);
      checkOptions('forgetListener', options, { app: aName });
      return onOwnConnection('forgetListener', 'lanes', (connection, group) =>
        forget(connection.lanes!(group), name, options.app),
      );
    },
    async unblock(name, options) {
      check('unblock', 'name', name, aName);
      checkOptions('unblock', options, {
        action: anAction,
        app: aName,
        key: ['a string', (value) => typeof value === 'string'],
      });
      check('unblock', 'action', options.action, anAction);
      return onOwnConnection('unblock', 'lanes', (connection, group) =>
        unblock(connection.lanes!(group), name, options),
      );
    },
  };
}
