/** @jsxImportSource preact */
import type { VNode } from 'preact';
import type { ListenerReport } from '../api-types.js';
import { keyOf } from '../listener-key.js';
import { moment, percent } from './format.js';
import type { Snapshot } from './live.js';
import { Bar, Card, Empty, Name } from './parts.js';

const SHOWN = 6;

export function DropCauses({ report, snapshot }: { report: ListenerReport; snapshot: Snapshot }): VNode {
  const { slot_holders: holders, last_drop_time: lastDrop } = report;
  const [first] = holders;
  const others = 1 - holders.slice(0, SHOWN).reduce((sum, { share }) => sum + share, 0);
  return (
    <Card title="Why it dropped" note={lastDrop !== null && `Last at ${moment(lastDrop, snapshot.bus.time)}`}>
      {first ? (
        <>
          <p class="lead">
            Every slot was taken when its events arrived. In the latest overload, these listeners held them:
          </p>
          <ul class="rows blame">
            {holders.slice(0, SHOWN).map((holder) => (
              <li key={keyOf(holder)}>
                <Name listener={holder} among={snapshot} />
                <div class="meter">
                  <Bar share={holder.share} tone="warn" />
                  <b>{percent(holder.share, 1)}</b>
                </div>
              </li>
            ))}
          </ul>
          {others >= 0.01 && <p class="more">Others held {percent(others, 1)}.</p>}
        </>
      ) : (
        <Empty title="The holders are not known">
          {lastDrop === null ? 'It dropped before the monitor started.' : 'The slots were changing hands.'}
        </Empty>
      )}
    </Card>
  );
}
