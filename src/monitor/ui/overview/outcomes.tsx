/** @jsxImportSource preact */
import type { VNode } from 'preact';
import type { BusGauges, Counts } from '../../api-types.js';
import { plural } from '../parts/format.js';
import { Card, Figures, type Figure } from '../parts/parts.js';

/** A record, so that the compiler notices an outcome that is left out. */
const outcomes: Record<keyof Counts, [label: string, tone?: 'bad']> = {
  handled_count: ['Handled'],
  failed_count: ['Failed', 'bad'],
  timed_out_count: ['Timed out', 'bad'],
  backpressure_dropped_count: ['Dropped', 'bad'],
  queue_dropped_count: ['Overflowed', 'bad'],
  cancelled_count: ['Cancelled'],
  suppressed_count: ['Suppressed'],
  debounced_count: ['Debounced'],
  throttled_count: ['Throttled'],
};

export function Outcomes({ bus }: { bus: BusGauges }): VNode {
  const figures = Object.entries(outcomes).map(([field, [label, tone]]): Figure => [
    label,
    bus[field as keyof Counts],
    tone,
  ]);
  const total = figures.reduce((sum, [, value]) => sum + value, 0);
  return (
    <Card title="Outcomes" note={`${plural(total, 'delivery', 'deliveries')} settled`}>
      <Figures of={figures} />
    </Card>
  );
}
