import { useBusStats } from 'headgate/react';
import type { ReactElement } from 'react';
import { bus } from './bus.js';

export function Gauge(): ReactElement {
  const { inFlight, slots, outcomes } = useBusStats(bus, { intervalMs: 100 });
  return (
    <section>
      <h2>
        Slots in use: {inFlight} of {slots}
      </h2>
      <meter aria-label="Slots in use" value={inFlight} max={slots} />
      <p>Searches cancelled: {outcomes.cancelled ?? 0}</p>
      <p>Edits overtaken: {outcomes.queueDropped ?? 0}</p>
      <p>Ticks dropped: {outcomes.backpressureDropped ?? 0}</p>
    </section>
  );
}
