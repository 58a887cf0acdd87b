/** @jsxImportSource preact */
import type { VNode } from 'preact';
import type { RunningSummary } from '../../api-types.js';
import { listenerKeyOf, listenerOf } from '../../listener-key.js';
import { count, duration, plural } from './format.js';
import type { Snapshot } from '../frame/live.js';
import { Bar, Card, Empty, Name, Topic } from './parts.js';

const SHOWN = 12;
const activities = { publish: 'awaits a publish', sleep: 'asleep' };

interface Holding {
  oldest: RunningSummary;
  owned: number;
  borrowed: number;
  reserved: number;
}

/** Each listener's oldest run, with how many slots of each kind it has. Most shared slots first. */
function byListener(running: RunningSummary[]): Holding[] {
  const groups = new Map<string, Holding>();
  for (const run of running) {
    const group = groups.get(listenerKeyOf(run)) ?? { oldest: run, owned: 0, borrowed: 0, reserved: 0 };
    group[run.borrowed ? 'borrowed' : run.reserved ? 'reserved' : 'owned']++;
    groups.set(listenerKeyOf(run), group);
  }
  return [...groups.values()].sort((a, b) => b.owned - a.owned);
}

export function Holders({ snapshot }: { snapshot: Snapshot }): VNode {
  const { bus, running } = snapshot;
  const groups = byListener(running);
  const note =
    running.length < bus.in_flight && `The oldest ${running.length} of ${plural(bus.in_flight, 'run')}`;
  return (
    <Card title="Who holds the slots" note={note}>
      {groups.length === 0 ? (
        <Empty title="Nobody">No handler is running at this moment.</Empty>
      ) : (
        <table class="holders">
          <thead>
            <tr>
              <th scope="col">Listener</th>
              <th scope="col">Slots</th>
              <th scope="col" class="number">
                Longest held
              </th>
            </tr>
          </thead>
          <tbody>
            {groups.slice(0, SHOWN).map(({ oldest: run, owned, borrowed, reserved }) => (
              <tr key={listenerKeyOf(run)}>
                <th scope="row">
                  <Name listener={listenerOf(run)} among={snapshot} />
                  <Topic text={run.topic} />
                </th>
                <td>
                  <div class="meter">
                    <b>{count(owned)}</b>
                    <Bar share={owned / bus.slots} />
                  </div>
                  {borrowed > 0 && <div class="note">{count(borrowed)} borrowed</div>}
                  {reserved > 0 && <div class="note">{count(reserved)} reserved</div>}
                </td>
                <td class="number">
                  {duration(run.held_ms)}
                  {run.waiting_on && <div class="note">{activities[run.waiting_on]}</div>}
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
      {groups.length > SHOWN && <p class="more">And {plural(groups.length - SHOWN, 'more listener')}.</p>}
    </Card>
  );
}
