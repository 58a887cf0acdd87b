import type { BrokerReport, DepthFigures, DepthReport, MessageCounts } from '../broker-types.js';
import type { Scrape } from './scrape.js';

const STATUSES: BrokerReport['status'][] = ['idle', 'connecting', 'connected', 'reconnecting', 'closed'];

const depthGauges: [field: keyof DepthFigures, help: string][] = [
  ['waiting', 'Messages that no process has taken.'],
  ['unacknowledged', 'Messages that a process has taken and not finished.'],
  ['retrying', 'Messages that wait out a pause before another try.'],
  ['scheduled', 'Messages that are held until a time.'],
  ['dead_letters', 'Messages that were given up.'],
];

const processGauges: Partial<Record<keyof MessageCounts, string>> = {
  unacknowledged: 'Messages that this process holds.',
  held: 'Those of them that only a window or a batch holds.',
  pausing: 'Redeliveries whose pause this process is spending.',
};

/** A figure that is not known has no series, because a zero would say that nothing waits. */
export function addDepth(scrape: Scrape, source: 'broker' | 'outbox', { depth }: DepthReport): void {
  scrape.gauge(`${source}_depth_known`, '1 while the depth can be read.').set(Number(depth !== null));
  for (const [field, help] of depthGauges) {
    if (depth?.[field] !== undefined) scrape.gauge(`${source}_${field}`, help).set(depth[field]);
  }
  if (depth?.oldest_age_ms === undefined) return;
  scrape
    .gauge(`${source}_oldest_age_seconds`, 'The age of the oldest unfinished message.')
    .set(depth.oldest_age_ms / 1000);
}

export function addBroker(scrape: Scrape, broker: BrokerReport): void {
  const state = scrape.gauge('broker_state', "1 for the connection's present state.", ['state']);
  for (const status of STATUSES) state.set({ state: status }, Number(status === broker.status));
  if (broker.group !== null) addDepth(scrape, 'broker', broker);

  const messages = scrape.counter('transport_messages', 'What this process has done with messages.', [
    'event',
  ]);
  for (const [name, value] of Object.entries(broker.messages) as [keyof MessageCounts, number][]) {
    const help = processGauges[name];
    if (help) scrape.gauge(`transport_${name}`, help).set(value);
    else messages.inc({ event: name }, value);
  }
}
