import type { BrokerReport, DepthFigures, DepthReport, LaneSummary, MessageCounts } from '../broker-types.js';
import { labelsOf, LISTENER, type Scrape } from './scrape.js';

const STATUSES: BrokerReport['status'][] = ['idle', 'connecting', 'connected', 'reconnecting', 'closed'];
const LANE_STATES: LaneSummary['state'][] = ['active', 'paused', 'absent', 'ended'];

const depthGauges: [field: keyof DepthFigures, help: string][] = [
  ['waiting', 'Messages that no process has taken.'],
  ['unacknowledged', 'Messages that a process has taken and not finished.'],
  ['retrying', 'Messages that wait out a pause before another try.'],
  ['scheduled', 'Messages that are held until a time.'],
  ['dead_letters', 'Messages that were given up.'],
];

const processGauges: Partial<Record<keyof MessageCounts, string>> = {
  unacknowledged: 'Messages that this process holds.',
  held: 'Deliveries that only a window or a buffer holds.',
  pausing: 'Failed deliveries that wait in this process for their next try.',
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

const secondsOf = (ms: number | undefined): number | undefined => (ms === undefined ? undefined : ms / 1000);

const laneGauges: [
  name: string,
  help: string,
  read: (lane: LaneSummary, now: number) => number | undefined,
][] = [
  ['waiting', "Events in a listener's lane that no process has taken.", ({ waiting }) => waiting],
  ['unacknowledged', 'Those that a process has taken and not finished.', (lane) => lane.unacknowledged],
  ['retrying', "A listener's failed events that wait for another try.", ({ retrying }) => retrying],
  [
    'oldest_age_seconds',
    "The age of the oldest event in a listener's lane.",
    (lane) => secondsOf(lane.oldest_age_ms),
  ],
  ['blocked_keys', "A listener's lines that a failure blocks.", ({ blocked }) => blocked.length],
  [
    'blocked_seconds',
    'How long the oldest of those has been blocked.',
    ({ blocked: [oldest] }, now) => secondsOf(oldest && Math.max(0, now - oldest.since)),
  ],
];

/** Keys and errors are no labels: there is no limit to how many differ. */
export function addLanes(scrape: Scrape, lanes: LaneSummary[], now: number): void {
  const states = scrape.gauge('lane_state', "1 for a known listener's present state.", [
    ...LISTENER,
    'state',
  ]);
  for (const lane of lanes) {
    for (const state of LANE_STATES) states.set({ ...labelsOf(lane), state }, Number(state === lane.state));
  }
  for (const [name, help, read] of laneGauges) {
    const gauge = scrape.gauge(`lane_${name}`, help, LISTENER);
    for (const lane of lanes) {
      const value = read(lane, now);
      if (value !== undefined) gauge.set(labelsOf(lane), value);
    }
  }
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
