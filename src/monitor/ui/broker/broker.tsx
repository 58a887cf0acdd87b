/** @jsxImportSource preact */
import type { VNode } from 'preact';
import type { Sample } from '../../api-types.js';
import type { BrokerReport, DepthFigures, DepthReport } from '../../broker-types.js';
import { Charts, type ChartSpec } from '../parts/chart.js';
import { Lanes } from './lanes.js';
import { DeadLetters } from './dead-letters.js';
import { count, duration, figure, perSecond } from '../parts/format.js';
import type { Snapshot } from '../frame/live.js';
import { Card, Empty, Figures, Flag, Tile } from '../parts/parts.js';
import type { Addressed } from '../frame/route.js';
import type { Theme } from '../frame/theme.js';

const ofBroker = (field: Exclude<keyof NonNullable<Sample['broker']>, 'connected'>) => (sample: Sample) =>
  sample.broker?.[field];
const ofOutbox = (field: keyof DepthFigures) => (sample: Sample) => sample.outbox?.[field];

/** An empty queue has no oldest message. As a gap, that would hide the lone samples between two such. */
const ageOf = (depth: DepthFigures | undefined): number | undefined =>
  depth?.oldest_age_ms ?? (depth?.waiting === 0 && !depth.unacknowledged ? 0 : undefined);

const brokerCharts: ChartSpec[] = [
  {
    title: 'Lag',
    series: [
      { label: 'Waiting', value: ofBroker('waiting'), colour: 'warn' },
      { label: 'Unacknowledged', value: ofBroker('unacknowledged'), colour: 'muted' },
    ],
  },
  {
    title: 'Oldest message',
    format: duration,
    series: [{ label: 'Age', value: ({ broker }) => ageOf(broker), colour: 'warn' }],
  },
  {
    title: 'Messages',
    format: perSecond,
    series: [
      { label: 'Received', value: ofBroker('received_per_second'), colour: 'accent' },
      { label: 'Sent', value: ofBroker('sent_per_second'), colour: 'muted' },
    ],
  },
  {
    title: 'Retry pauses',
    series: [
      { label: 'In the group', value: ofBroker('retrying'), colour: 'warn' },
      { label: 'In this process', value: ofBroker('pausing'), colour: 'muted' },
    ],
  },
  {
    title: 'Redeliveries',
    format: perSecond,
    series: [
      { label: 'Redelivered', value: ofBroker('redelivered_per_second'), colour: 'bad' },
      { label: 'Unmatched', value: ofBroker('unmatched_per_second'), colour: 'muted' },
    ],
  },
  {
    title: 'Connection',
    format: (value) => (value > 0 ? 'up' : 'down'),
    zero: 'down',
    series: [{ label: 'State', value: ({ broker }) => broker && Number(broker.connected), colour: 'accent' }],
  },
];

const outboxCharts: ChartSpec[] = [
  {
    title: 'Outbox',
    series: [
      { label: 'Waiting', value: ofOutbox('waiting'), colour: 'warn' },
      { label: 'Retrying', value: ofOutbox('retrying'), colour: 'bad' },
    ],
  },
  {
    title: 'Oldest in the outbox',
    format: duration,
    series: [{ label: 'Age', value: ({ outbox }) => ageOf(outbox), colour: 'warn' }],
  },
];

const statuses: Record<BrokerReport['status'], string> = {
  idle: 'Not connected',
  connecting: 'Connecting',
  connected: 'Connected',
  reconnecting: 'Reconnecting',
  closed: 'Closed',
};

export function LagTile({ label, report: { depth } }: { label: string; report: DepthReport }): VNode {
  const age = depth?.oldest_age_ms;
  const note =
    depth?.waiting === undefined
      ? 'Not known'
      : age
        ? `Oldest unfinished: ${duration(age)}`
        : 'Waiting to be taken';
  const retries = !!depth?.retrying && <div>{count(depth.retrying)} more to be tried again</div>;
  return <Tile label={label} value={figure(depth?.waiting)} note={[note, retries]} />;
}

export const DeadLetterTile = ({
  label,
  report: { depth },
}: {
  label: string;
  report: DepthReport;
}): VNode => (
  <Tile
    label={label}
    value={figure(depth?.dead_letters)}
    flag={Boolean(depth?.dead_letters) && <Flag tone="bad">Given up</Flag>}
    note={depth?.dead_letters === undefined ? 'Not known' : 'Kept for a replay'}
  />
);

function BrokerTiles({ broker }: { broker: BrokerReport }): VNode {
  const { status, group, depth, messages } = broker;
  return (
    <dl class="tiles">
      <Tile
        label="Connection"
        value={statuses[status]}
        note={group === null ? 'It only publishes' : `Group ${group}`}
      />
      {group !== null && (
        <>
          <LagTile label="Lag" report={broker} />
          <Tile
            label="Unacknowledged"
            value={figure(depth?.unacknowledged)}
            note={`${count(messages.unacknowledged)} in this process, retries included`}
          />
          <Tile
            label="In a retry pause"
            value={figure(depth?.retrying)}
            note={`${count(messages.pausing)} in this process`}
          />
          <DeadLetterTile label="Dead letters" report={broker} />
        </>
      )}
    </dl>
  );
}

const MessageCounts = ({ broker: { messages } }: { broker: BrokerReport }): VNode => (
  <Card title="This process" note="Messages since it started">
    <Figures
      of={[
        ['Sent', messages.sent],
        ['Not sent', messages.unsent, 'bad'],
        ['Received', messages.received],
        ['Redelivered', messages.redelivered],
        ['Unmatched', messages.unmatched],
        ['Put in a lane', messages.postponed],
        ['Set aside', messages.set_aside, 'bad'],
        ['Run alone', messages.suspects, 'bad'],
        ['Dead-lettered', messages.dead_lettered, 'bad'],
      ]}
    />
  </Card>
);

function OutboxTiles({ outbox }: { outbox: DepthReport }): VNode {
  const { depth } = outbox;
  return (
    <dl class="tiles">
      <LagTile label="In the outbox" report={outbox} />
      <Tile label="Being relayed" value={figure(depth?.unacknowledged)} note="Taken by a relay" />
      <Tile
        label="To be tried again"
        value={figure(depth?.retrying)}
        note={`${figure(depth?.scheduled)} held until a time`}
      />
      <DeadLetterTile label="Outbox dead letters" report={outbox} />
    </dl>
  );
}

export function Broker({ theme, ...props }: Addressed & { snapshot: Snapshot; theme: Theme }): VNode {
  const { broker, outbox, samples } = props.snapshot;
  if (!broker && !outbox) return <Empty title="There is no broker">This bus delivers in process.</Empty>;
  return (
    <>
      <h1 class="unseen">Broker</h1>
      {broker && (
        <>
          <BrokerTiles broker={broker} />
          {broker.depth_error !== null && (
            <p class="card lone">The broker does not tell its depth. {broker.depth_error}</p>
          )}
          {broker.listeners && <Lanes lanes={broker.listeners} {...props} />}
          <Charts specs={brokerCharts} samples={samples} theme={theme} />
          <MessageCounts broker={broker} />
          {broker.group !== null && <DeadLetters source="broker" {...props} />}
        </>
      )}
      {outbox && (
        <>
          <OutboxTiles outbox={outbox} />
          <Charts specs={outboxCharts} samples={samples} theme={theme} />
          <DeadLetters source="outbox" {...props} />
        </>
      )}
    </>
  );
}
