/** @jsxImportSource preact */
import type { VNode } from 'preact';
import type { Snapshot } from '../frame/live.js';
import { moment } from '../parts/format.js';
import { Card } from '../parts/parts.js';

export function FailedLoads({
  snapshot: { failed_loads: loads, bus },
}: {
  snapshot: Snapshot;
}): VNode | null {
  if (loads.length === 0) return null;
  return (
    <Card title="Failed loads">
      <ul class="faults">
        {loads.map(({ app, running, error, time }) => (
          <li key={app}>
            <p>
              <bdi class="name">{app}</bdi>{' '}
              <span class="note">
                failed to load at {moment(time, bus.time)}.{' '}
                {running ? 'The old version keeps running.' : 'It is not running.'}
              </span>
            </p>
            <pre>{error}</pre>
          </li>
        ))}
      </ul>
    </Card>
  );
}
