/** @jsxImportSource preact */
import type { VNode } from 'preact';
import { Attention } from './attention.js';
import { DeadLetterTile, LagTile } from '../broker/broker.js';
import { Charts, type ChartSpec } from '../parts/chart.js';
import { count, duration, perSecond, phrases, plural } from '../parts/format.js';
import { Holders } from '../parts/holders.js';
import { Jobs } from '../parts/jobs.js';
import type { Snapshot } from '../frame/live.js';
import { FailedLoads } from './failed-loads.js';
import { Outcomes } from './outcomes.js';
import { Flag, Tile } from '../parts/parts.js';
import type { Theme } from '../frame/theme.js';
import { lostOf } from '../parts/verdicts.js';

const charts: ChartSpec[] = [
  {
    title: 'Slots',
    series: [
      { label: 'In use', value: (sample) => sample.slots_in_use, colour: 'accent' },
      { label: 'Limit', value: (sample) => sample.slots, colour: 'muted' },
    ],
  },
  {
    title: 'Dispatch queue',
    series: [{ label: 'Waiting', value: (sample) => sample.waiting, colour: 'warn' }],
  },
  {
    title: 'Drops',
    format: perSecond,
    series: [
      { label: 'Backpressure', value: (sample) => sample.dropped_per_second, colour: 'bad' },
      { label: 'Overflow', value: (sample) => sample.queue_dropped_per_second, colour: 'warn' },
    ],
  },
  {
    title: 'Throughput',
    format: perSecond,
    series: [
      { label: 'Handled', value: (sample) => sample.handled_per_second, colour: 'accent' },
      { label: 'Failed', value: (sample) => sample.failed_per_second, colour: 'bad' },
    ],
  },
  {
    title: 'Wait',
    format: duration,
    series: [{ label: 'Longest', value: (sample) => sample.max_wait_ms, colour: 'warn' }],
  },
  {
    title: 'Background',
    series: [
      { label: 'Tasks', value: (sample) => sample.background_tasks, colour: 'accent' },
      { label: 'Inline fallbacks/s', value: (sample) => sample.inline_fallbacks_per_second, colour: 'warn' },
    ],
  },
];

export function Overview({ snapshot, theme }: { snapshot: Snapshot; theme: Theme }): VNode {
  const { bus, broker, outbox, samples } = snapshot;
  const consumes = broker !== null && broker.group !== null;
  const saturated = bus.slots_in_use >= bus.slots || bus.waiting > 0;
  return (
    <>
      <h1 class="unseen">Overview</h1>
      <dl class="tiles">
        <Tile
          label="Slots in use"
          value={`${count(bus.slots_in_use)} / ${count(bus.slots)}`}
          flag={saturated && <Flag tone="warn">Saturated</Flag>}
          note={phrases(
            `${count(bus.in_flight)} running`,
            bus.saturations === 0 ? 'never saturated' : `saturated ${plural(bus.saturations, 'time')}`,
          )}
        />
        <Tile
          label="Waiting for a slot"
          value={count(bus.waiting)}
          note={`${count(bus.backlog)} in the backlog${bus.refused > 0 ? `, ${count(bus.refused)} refused` : ''}`}
        />
        <Tile
          label="Lost"
          value={count(lostOf(bus))}
          note={phrases(
            `${count(bus.backpressure_dropped_count)} dropped`,
            `${count(bus.queue_dropped_count)} overflowed`,
          )}
        />
        <Tile
          label="Handled"
          value={count(bus.handled_count)}
          note={phrases(`${count(bus.failed_count)} failed`, `${count(bus.timed_out_count)} timed out`)}
        />
        <Tile
          label="Background tasks"
          value={count(bus.background_tasks)}
          note={plural(bus.inline_fallbacks, 'inline fallback')}
        />
      </dl>
      {(consumes || outbox) && (
        <dl class="tiles">
          {consumes && <LagTile label="Lag" report={broker} />}
          {consumes && <DeadLetterTile label="Dead letters" report={broker} />}
          {outbox && <LagTile label="In the outbox" report={outbox} />}
          {outbox && <DeadLetterTile label="Outbox dead letters" report={outbox} />}
        </dl>
      )}
      <FailedLoads snapshot={snapshot} />
      <Outcomes bus={bus} />
      <Charts specs={charts} samples={samples} theme={theme} />
      <div class="pair">
        <Holders snapshot={snapshot} />
        <Attention snapshot={snapshot} />
      </div>
      <Jobs jobs={snapshot.jobs} snapshot={snapshot} />
    </>
  );
}
