import { useLatest, useListener } from 'headgate/react';
import { useState, type ReactElement } from 'react';
import { throttleTime } from 'rxjs';
import { bus } from './bus.js';

const ticks = bus.from('price.ticked').pipe(throttleTime(100, undefined, { leading: true, trailing: true }));

/** Skips ticks while the bus is saturated, where they would only pile up. */
export function Ticker(): ReactElement {
  const [handled, setHandled] = useState(0);
  useListener(bus, ticks, ({ data }) => setHandled(data), { name: 'ticker', backpressure: 'drop_newest' });
  return (
    <section aria-labelledby="ticker">
      <h2 id="ticker">Ticker</h2>
      <p className="hint">Search while a save runs. Both slots are taken, so the ticker gives way.</p>
      <p>Latest tick published: {useLatest(bus, 'price.ticked', 0)}</p>
      <p>Latest tick handled: {handled}</p>
    </section>
  );
}
