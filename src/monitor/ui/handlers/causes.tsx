/** @jsxImportSource preact */
import type { VNode } from 'preact';
import type { ListenerReport, SlotHolder } from '../../api-types.js';
import { keyOf } from '../../listener-key.js';
import { moment, percent } from '../parts/format.js';
import { Holders } from '../parts/holders.js';
import type { Snapshot } from '../frame/live.js';
import { Bar, Card, Empty, Name } from '../parts/parts.js';
import { dropsForSlots, isLateForSlots, isWaiting } from '../parts/verdicts.js';

const SHOWN = 6;

interface SharesProps {
  title: string;
  lead: string;
  holders: SlotHolder[];
  /** Null if the monitor did not see it happen. */
  time: number | null;
  snapshot: Snapshot;
}

function Shares({ title, lead, holders, time, snapshot }: SharesProps): VNode {
  const others = 1 - holders.slice(0, SHOWN).reduce((sum, { share }) => sum + share, 0);
  return (
    <Card title={title} note={time !== null && `Last at ${moment(time, snapshot.bus.time)}`}>
      {holders.length > 0 ? (
        <>
          <p class="lead">{lead}</p>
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
          {time === null ? 'It dropped before the monitor started.' : 'The slots were changing hands.'}
        </Empty>
      )}
    </Card>
  );
}

/** Who kept the slots from a listener, if anyone did. */
export function Causes({ report, snapshot }: { report: ListenerReport; snapshot: Snapshot }): VNode | null {
  if (dropsForSlots(report)) {
    return (
      <Shares
        title="Why it dropped"
        lead="Every slot was taken when its events arrived. In the latest overload, these listeners held them:"
        holders={report.slot_holders}
        time={report.last_drop_time}
        snapshot={snapshot}
      />
    );
  }
  if (!report.last_wait || !isLateForSlots(report)) return null;
  if (isWaiting(report)) return <Holders snapshot={snapshot} />;
  return (
    <Shares
      title="Why it was late"
      lead="When it last waited for a slot, these listeners held them:"
      holders={report.last_wait.slot_holders}
      time={report.last_wait.time}
      snapshot={snapshot}
    />
  );
}
