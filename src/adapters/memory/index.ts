import { assembleTransport, type BrokerTransport } from '../../broker/create-transport.js';
import { settingsFrom, type TransportOptions } from '../../broker/options.js';
import { exchangeOf, MemoryBroker } from './broker.js';
import { connect } from './connection.js';

export { MemoryBroker };

export interface MemoryTransportOptions extends TransportOptions {
  /** The default is a broker that nobody else uses. */
  broker?: MemoryBroker | undefined;
}

/**
 * A broker in this process, with the groups, redelivery, dead letters and JSON rules of a real one. It is
 * for tests and development. The default group is `default`.
 */
export function memoryTransport(options: MemoryTransportOptions = {}): BrokerTransport {
  const settings = settingsFrom('memoryTransport', options, {
    broker: ['a MemoryBroker', (value) => value instanceof MemoryBroker],
  });
  const { broker = new MemoryBroker(), group = 'default' } = options;
  return assembleTransport(
    { name: 'The memory broker', connect: async (context) => connect(exchangeOf(broker), context) },
    { ...settings, group },
  );
}
