/** @jsxImportSource preact */
import type { ComponentChildren, VNode } from 'preact';
import type { ListenerSummary } from '../../api-types.js';
import { count, duration } from '../parts/format.js';
import { reasons, reasonsOf } from '../parts/limits.js';
import { Drops, Name, Topic, Wait } from '../parts/parts.js';
import { failuresOf, skippedOf, waitOf } from '../parts/verdicts.js';

export interface Column {
  title: string;
  hint?: string;
  /** Words sort upward at first, and numbers downward. */
  kind: 'text' | 'number';
  value: (listener: ListenerSummary) => string | number;
  cell: (listener: ListenerSummary) => ComponentChildren;
}

const counted = (
  title: string,
  hint: string,
  value: (listener: ListenerSummary) => number,
  tone = '',
): Column => ({
  title,
  hint,
  kind: 'number',
  value,
  cell: (listener): VNode => (
    <span class={value(listener) === 0 ? 'zero' : tone}>{count(value(listener))}</span>
  ),
});

export const columns = {
  name: {
    title: 'Listener',
    kind: 'text',
    value: ({ name }) => name,
    cell: (listener) => (
      <>
        <Name listener={listener} />
        <Topic text={listener.pattern} />
      </>
    ),
  },
  backpressure: {
    title: 'Policy',
    hint: 'What its events do while the bus is saturated',
    kind: 'text',
    value: ({ backpressure }) => backpressure,
    cell: ({ backpressure }) => <span class={`tag ${backpressure}`}>{backpressure}</span>,
  },
  mode: { title: 'Mode', kind: 'text', value: ({ mode }) => mode, cell: ({ mode }) => mode },
  received: counted('Received', 'The sum of the other counts', (listener) => listener.received),
  handled: counted('Handled', 'Runs that ended well', (listener) => listener.handled_count),
  failed: counted('Failed', 'Failed or timed out', failuresOf, 'bad-text'),
  cancelled: counted(
    'Cancelled',
    'By restart, a reload, a signal or a shutdown',
    (listener) => listener.cancelled_count,
  ),
  skipped: counted('Skipped', 'By its own mode, debounce, throttle or pipe', skippedOf),
  overflowed: counted(
    'Overflowed',
    'Lost because its own line was full',
    (listener) => listener.queue_dropped_count,
    'bad-text',
  ),
  pending: counted('Pending', 'Waiting or running', (listener) => listener.pending),
  wait: {
    title: 'Wait p95',
    hint: 'From the publish to the start of the handler, over the latest 200 runs; or a longer wait that still goes on',
    kind: 'number',
    value: waitOf,
    cell: (listener) => {
      // A wait for a slot comes and goes with each burst, and would make the rows jump.
      const reason = reasonsOf(listener).find((each) => each !== 'slot');
      return (
        <>
          <Wait listener={listener} />
          {reason && <div class="note reason">for {reasons[reason]}</div>}
        </>
      );
    },
  },
  run: {
    title: 'Run p95',
    hint: 'Time on a slot, over the latest 200 runs',
    kind: 'number',
    value: ({ run_ms }) => run_ms?.p95 ?? -1,
    cell: ({ run_ms }) => (run_ms ? duration(run_ms.p95) : <span class="zero">–</span>),
  },
  dropped: {
    title: 'Backpressure Dropped',
    hint: 'Drops, and drops / (handler runs + drops)',
    kind: 'number',
    value: (listener) => listener.backpressure_dropped_count,
    cell: (listener) => <Drops listener={listener} />,
  },
} satisfies Record<string, Column>;

export type ColumnKey = keyof typeof columns;

export const columnList = Object.entries(columns) as [ColumnKey, Column][];
