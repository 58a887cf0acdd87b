/** @jsxImportSource preact */
import type { VNode } from 'preact';
import type { ListenerReport } from '../api-types.js';
import { keyOf } from '../listener-key.js';
import { count, moment, percent } from './format.js';
import type { Snapshot } from './live.js';
import { Bar, Card, Empty, labelOf, Name } from './parts.js';

const SHOWN = 6;

export function DropCauses({ report, snapshot }: { report: ListenerReport; snapshot: Snapshot }): VNode {
  const { slot_holders: holders, last_drop_time: lastDrop } = report;
  const [first] = holders;
  const others = 1 - holders.slice(0, SHOWN).reduce((sum, { share }) => sum + share, 0);
  const culprit = first ? <bdi>{labelOf(first)}</bdi> : 'the handlers that hold them';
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
      <h3>Remedies</h3>
      <ul class="remedies">
        <li>
          <b>More slots.</b> Raise <code>maxConcurrentDispatches</code>, which is {count(snapshot.bus.slots)}.
        </li>
        <li>
          <b>A faster handler.</b> Shorten the work of {culprit}. Waiting and sleeping hold a slot too.
        </li>
        <li>
          <b>Fewer events.</b> Thin out what reaches {culprit}, with <code>where</code>,{' '}
          <code>debounceMs</code> or <code>throttleMs</code>.
        </li>
      </ul>
    </Card>
  );
}
