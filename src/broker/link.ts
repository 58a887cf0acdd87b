import { Clock } from '../support/clock.js';
import type { Publisher } from '../bus/publishing/publisher.js';
import { BusPort } from './bus-port.js';
import { Connector, type ConnectionState, type LinkParts } from './connection/connector.js';
import { Inbox } from './inbox.js';
import { Reporter } from './reporter.js';

export interface Link {
  readonly parts: LinkParts;
  readonly connector: Connector;
  readonly inbox: Inbox;
  /** Lets the messages that are out end, for a short while, and closes the connection. */
  readonly close: () => Promise<void>;
}

/** Joins a bus to a broker. `isSending` says whether anything but the inbox needs the connection. */
export function createLink(
  publisher: Publisher,
  given: Pick<LinkParts, 'transport' | 'settings' | 'stats'>,
  show: (state: ConnectionState) => void,
  isSending: () => boolean,
): Link {
  const { core } = publisher;
  const { scheduler } = core.settings;
  const report = new Reporter({ scheduler, warn: (warning) => core.warn(warning) });
  const parts = { ...given, scheduler, clock: new Clock(scheduler), report };
  const port = new BusPort(publisher, parts.settings.prefetch + parts.settings.maxHeld);
  const connector: Connector = new Connector(parts, () => isSending() || inbox.isStarting, show);
  const inbox = new Inbox(parts, port, connector);
  return {
    parts,
    connector,
    inbox,
    async close() {
      await connector.close(inbox.emptied());
      inbox.detach();
      port.detach();
    },
  };
}
