import { asyncScheduler, BehaviorSubject, type Observable } from 'rxjs';
import { aFunction, aName, check } from '../support/check.js';
import type { BusTransport, TransportHost, TransportLink } from '../bus/transport-link.js';
import { Connector, type ConnectionState } from './connection/connector.js';
import { deadLettersOf, type DeadLetters } from './admin/dead-letters.js';
import { FAULTS, type TransportFaults } from './faults.js';
import { groupCommands, type GroupCommands } from './admin/group-commands.js';
import { contextOf } from './context.js';
import { Intake } from './receive/intake.js';
import { settingsFrom, type Settings, type TransportOptions } from './options.js';
import { SendQueue } from './send/send-queue.js';
import { emptyStats, type TransportStats } from './stats.js';
import type { Transport } from './adapter.js';

/** The `transport` option of one bus. */
export interface BrokerTransport extends BusTransport, GroupCommands {
  /** The `group` option. */
  readonly group: string | undefined;
  /** Gives the present state at once, then each change. It completes when the bus has shut down. */
  readonly state$: Observable<ConnectionState>;
  readonly stats: () => TransportStats;
  readonly deadLetters: DeadLetters;
}

/** Makes an adapter into something that a bus can use. Nothing connects until the first publish or `start`. */
export function createTransport(transport: Transport, options: TransportOptions = {}): BrokerTransport {
  check('createTransport', 'transport.name', transport?.name, aName);
  check('createTransport', 'transport.connect', Reflect.get(transport, 'connect'), aFunction);
  return assembleTransport(transport, settingsFrom('createTransport', options, {}));
}

export function assembleTransport(transport: Transport, settings: Settings): BrokerTransport {
  const state = new BehaviorSubject<ConnectionState>({ status: 'idle' });
  const stats = emptyStats();
  let attached: { host: TransportHost; connector: Connector } | undefined;

  function attach(host: TransportHost): TransportLink {
    if (attached) throw new TypeError('createBus: this transport belongs to another bus. Make one for each');
    const context = contextOf(host, { transport, settings, stats });
    const isNeeded = (): boolean => sends.size > 0 || intake.isStarting;
    const connector = new Connector(context, isNeeded, (next) => state.next(next));
    const intake: Intake = new Intake(context, host, connector);
    const sends: SendQueue = new SendQueue(context, connector);
    attached = { host, connector };
    return {
      send: (event, { background }) => sends.send(event, background),
      start: () => intake.start(),
      stop: () => intake.stop(),
      async close() {
        sends.close();
        await intake.close();
        state.complete();
      },
    };
  }

  const faults: TransportFaults = {
    disconnect: () => attached?.connector.disconnect(),
    crash: () => attached?.connector.crash(),
  };
  const assembled: BrokerTransport = {
    attach,
    destination: transport.destination && { ...transport.destination, group: settings.group },
    group: settings.group,
    state$: state.asObservable(),
    stats: () => ({ ...stats }),
    deadLetters: deadLettersOf(transport, settings),
    ...groupCommands(transport, settings, () => ({
      scheduler: attached?.host.scheduler ?? asyncScheduler,
      session: attached?.connector.session,
    })),
  };
  return Object.assign(assembled, { [FAULTS]: faults });
}
