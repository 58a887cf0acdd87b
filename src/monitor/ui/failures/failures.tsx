/** @jsxImportSource preact */
import type { VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import type { ListenerKey } from '../../../adapters/sqlite/records.js';
import type { FailureGroup, FailureGroupPage } from '../../api-types.js';
import { groupKeyOf, listenerOf } from '../../listener-key.js';
import { usePolled } from '../frame/api.js';
import { count, moment, plural } from '../parts/format.js';
import type { Snapshot } from '../frame/live.js';
import { pageIn, Pager } from '../parts/pager.js';
import { Empty, Name, Search, Unloaded } from '../parts/parts.js';
import type { Addressed } from '../frame/route.js';
import { HeldOrder, useSteadyOrder, useTabbing } from '../parts/steady.js';

const PAGE_SIZE = 25;

function Group({ group, snapshot }: { group: FailureGroup; snapshot: Snapshot }): VNode {
  // The failure that was opened stays, however many follow it.
  const [opened, setOpened] = useState<FailureGroup>();
  const example = opened ?? group;
  const at = (time: number): string => moment(time, snapshot.bus.time);
  return (
    <li>
      <details onToggle={({ currentTarget }) => setOpened(currentTarget.open ? group : undefined)}>
        <summary>
          <span class="error">
            <b>{group.error_name}</b> <bdi>{group.error_message}</bdi>
          </span>
          <span class="times">{group.count === 1 ? 'once' : `${count(group.count)} times`}</span>
        </summary>
        <div class="particulars">
          <p class="note">
            At {at(example.time)} it {example.outcome === 'timed_out' ? 'timed out' : 'failed'}{' '}
            {example.attempts === 0 ? 'before its handler' : `after ${plural(example.attempts, 'attempt')}`},
            on event <bdi>{example.event_id}</bdi> of <bdi>{example.topic}</bdi>
          </p>
          <pre>{example.error_stack ?? example.error_message}</pre>
          {example.payload !== undefined && <pre>Payload: {example.payload}</pre>}
        </div>
      </details>
      <p class="origin">
        <Name listener={listenerOf(group)} among={snapshot} />
        <span class="note">
          {group.count === 1 ? at(group.time) : `First ${at(group.first_time)}, last ${at(group.time)}`}
        </span>
      </p>
    </li>
  );
}

function GroupList({
  groups,
  view,
  snapshot,
}: {
  groups: FailureGroup[];
  view: string;
  snapshot: Snapshot;
}): VNode {
  const list = useRef<HTMLUListElement>(null);
  // One that is being read stays, also when newer ones have pushed it off this page.
  const known = useRef(new Map<string, FailureGroup>());
  const fresh = new Map(groups.map((group) => [groupKeyOf(group), group]));
  const isRead = useTabbing(list) || Boolean(list.current?.querySelector('[open]'));
  const wanted = [...fresh.keys()];
  const order = useSteadyOrder(wanted, PAGE_SIZE, isRead, view);
  known.current = new Map(order.map((key) => [key, fresh.get(key) ?? known.current.get(key)!]));
  return (
    <>
      <ul class="failures" ref={list}>
        {Array.from(known.current, ([key, group]) => (
          <Group key={key} group={group} snapshot={snapshot} />
        ))}
      </ul>
      <HeldOrder shown={order} wanted={wanted} until="you have finished with the list" />
    </>
  );
}

type Props = Addressed & { snapshot: Snapshot };

function Nothing({
  page,
  search,
  snapshot,
}: {
  page: FailureGroupPage;
  search: string;
  snapshot: Snapshot;
}): VNode {
  if (page.total > 0) return <Empty title="There is nothing on this page" />;
  if (search)
    return (
      <Empty title="No failure matches">
        None has “{search}” in its listener, app, error or latest topic.
      </Empty>
    );
  if (page.store_unread) return <Empty title="None since the monitor started" />;
  const kept =
    snapshot.health.store === 'none' ? 'since the monitor started' : 'in this process or in the store';
  return <Empty title="No failures">None is on record {kept}.</Empty>;
}

/** The groups of one listener, or of all. */
export function FailureGroups({
  listener,
  snapshot,
  query,
  setQuery,
}: Props & { listener?: ListenerKey }): VNode {
  const search = query.get('search') ?? '';
  const page = pageIn(query);
  const parameters = Object.entries({ ...listener, search, offset: page * PAGE_SIZE, limit: PAGE_SIZE });
  const path = `failure-groups?${new URLSearchParams(parameters.flatMap(([name, value]) => (value === null ? [] : [[name, `${value}`]]))).toString()}`;
  const { answer, answeredPath = path, problem } = usePolled<FailureGroupPage>(path, snapshot);

  return (
    <>
      {(!listener || search || (answer?.total ?? 0) > PAGE_SIZE) && (
        <div class="toolbar">
          <Search
            label="Search failures"
            hint="Search by listener, app or error"
            query={query}
            setQuery={setQuery}
          />
          {answer && (
            <span class="note">
              {plural(answer.failure_count, 'failure')} in {plural(answer.total, 'group')}
            </span>
          )}
        </div>
      )}
      {answer?.store_unread && (
        <p class="lead">The store has not been read, so the failures of earlier runs are missing here.</p>
      )}
      {!answer || (problem && answeredPath !== path) ? (
        <Unloaded problem={problem} snapshot={snapshot} />
      ) : (
        <div class="paged">
          <Pager page={page} size={PAGE_SIZE} total={answer.total} setQuery={setQuery} />
          {answer.groups.length === 0 ? (
            <Nothing page={answer} search={search} snapshot={snapshot} />
          ) : (
            <GroupList groups={answer.groups} view={answeredPath} snapshot={snapshot} />
          )}
        </div>
      )}
    </>
  );
}

export const Failures = (props: Props): VNode => (
  <section class="card">
    <h1 class="unseen">Failures</h1>
    <FailureGroups {...props} />
  </section>
);
