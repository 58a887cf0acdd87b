import { assembleTransport, type BrokerTransport } from '../../../broker/create-transport.js';
import { settingsFrom, type TransportOptions } from '../../../broker/options.js';
import { aName } from '../../../support/check.js';
import { connect } from './connection.js';

export interface IndexedDbTransportOptions extends TransportOptions {
  /** The buses of one origin that have the same name share their events. The default is `events`. */
  name?: string | undefined;
}

/**
 * A transport whose broker is the browser's IndexedDB. A publish resolves when the event is on disk. The tabs and
 * workers of a group share its events, and take over those of one that closes. The default group is `default`.
 *
 * @example
 * const queue = createBus({ transport: indexedDbTransport({ name: 'notes', group: 'sync' }) });
 */
export function indexedDbTransport(options: IndexedDbTransportOptions = {}): BrokerTransport {
  const settings = settingsFrom('indexedDbTransport', options, { name: aName });
  const { name = 'events', group } = options;
  const database = `headgate:${name}`;
  return assembleTransport(
    {
      name: `IndexedDB '${database}'`,
      destination: { system: 'indexeddb', name },
      connect: (context) => connect(database, group, context),
    },
    { ...settings, group: group ?? 'default' },
  );
}
