/** @jsxImportSource preact */
import type { VNode } from 'preact';
import type { BlockedKey, LaneSummary } from '../../broker-types.js';
import { keyOf } from '../../listener-key.js';
import type { Snapshot } from '../frame/live.js';
import type { Addressed } from '../frame/route.js';
import { count, duration, figure, plural } from '../parts/format.js';
import { pageIn, Pager } from '../parts/pager.js';
import { Card, Empty, Flag, Name, Topic } from '../parts/parts.js';

const PAGE_SIZE = 25;
const PARAMETER = 'listeners_page';

const states: Record<LaneSummary['state'], VNode> = {
  active: <>Active</>,
  paused: (
    <Flag tone="warn" icon="pause">
      Paused
    </Flag>
  ),
  absent: <Flag tone="bad">Absent</Flag>,
  ended: <Flag tone="warn">Ended</Flag>,
};

/** Those that need a person come first. A depth changes too often to sort by. */
const urgency = ({ blocked, state, waiting = 0 }: LaneSummary): number =>
  blocked.length > 0 ? 3 : state !== 'active' ? 2 : Number(waiting > 0);

const Figure = ({ label, text }: { label: string; text: string }): VNode => (
  <td class={text === '0' || text === '–' ? 'number zero' : 'number'} data-label={label}>
    {text}
  </td>
);

const Blocked = ({ line, now }: { line: BlockedKey; now: number }): VNode => (
  <li>
    {line.key === null ? (
      'Its line'
    ) : (
      <>
        Key <bdi class="name">{line.key}</bdi>
      </>
    )}{' '}
    has been blocked for {duration(now - line.since)}: <bdi class="bad-text">{line.error}</bdi>
    <div class="note">
      {plural(line.failures, 'failure')} of event <bdi>{line.event_id}</bdi> on <bdi>{line.topic}</bdi>
    </div>
  </li>
);

function Lane({ lane, snapshot }: { lane: LaneSummary; snapshot: Snapshot }): VNode {
  const { oldest_age_ms: age, blocked } = lane;
  return (
    <tbody>
      <tr>
        <th scope="row">
          <Name listener={lane} among={snapshot} />
          <Topic text={lane.pattern} />
        </th>
        <td data-label="State">{states[lane.state]}</td>
        <Figure label="Waiting" text={figure(lane.waiting)} />
        <Figure label="Taken" text={figure(lane.unacknowledged)} />
        <Figure label="Retrying" text={count(lane.retrying)} />
        <Figure label="Oldest" text={age === undefined ? '–' : duration(age)} />
        <Figure label="Blocked keys" text={count(blocked.length)} />
      </tr>
      {blocked.length > 0 && (
        <tr class="blocked">
          <td colSpan={7}>
            <ul>
              {blocked.map((line) => (
                <Blocked key={line.event_id} line={line} now={snapshot.bus.time} />
              ))}
            </ul>
          </td>
        </tr>
      )}
    </tbody>
  );
}

/** Each listener that the group knows, in whichever process it runs. */
export function Lanes({
  lanes,
  snapshot,
  query,
  setQuery,
}: Addressed & { lanes: LaneSummary[]; snapshot: Snapshot }): VNode {
  const page = Math.min(pageIn(query, PARAMETER), Math.max(0, Math.ceil(lanes.length / PAGE_SIZE) - 1));
  const shown = [...lanes]
    .sort((a, b) => urgency(b) - urgency(a))
    .slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE);
  return (
    <Card title="Listeners" note="A lane holds the events that are left for one listener">
      {lanes.length === 0 ? (
        <Empty title="The group knows no listener yet" />
      ) : (
        <div class="paged">
          <Pager
            page={page}
            size={PAGE_SIZE}
            total={lanes.length}
            parameter={PARAMETER}
            setQuery={setQuery}
          />
          <table class="lanes">
            <thead>
              <tr>
                <th scope="col">Listener</th>
                <th scope="col">State</th>
                {['Waiting', 'Taken', 'Retrying', 'Oldest', 'Blocked keys'].map((title) => (
                  <th key={title} scope="col" class="number">
                    {title}
                  </th>
                ))}
              </tr>
            </thead>
            {shown.map((lane) => (
              <Lane key={keyOf(lane)} lane={lane} snapshot={snapshot} />
            ))}
          </table>
          {shown.some(({ blocked }) => blocked.length > 0) && (
            <p class="more">
              Events wait behind a failed one until it succeeds or is a dead letter. To settle that now, run{' '}
              <code>headgate group unblock</code>.
            </p>
          )}
          {shown.some(({ state }) => state === 'absent' || state === 'ended') && (
            <p class="more">
              The events of an absent or ended listener wait until a process has it again. To discard them,
              run <code>headgate group forget</code>.
            </p>
          )}
        </div>
      )}
    </Card>
  );
}
