/** @jsxImportSource preact */
import type { VNode } from 'preact';
import { useMemo, useRef } from 'preact/hooks';
import type { ListenerSummary } from '../../api-types.js';
import { keyOf } from '../../listener-key.js';
import { matcher } from '../../search.js';
import { columnList, columns, type ColumnKey } from './columns.js';
import { count, plural } from '../parts/format.js';
import type { Snapshot } from '../frame/live.js';
import { pageIn, Pager } from '../parts/pager.js';
import { Empty, Icon, Search } from '../parts/parts.js';
import type { Addressed } from '../frame/route.js';
import { HeldOrder, useSteadyOrder, useTabbing } from '../parts/steady.js';

const PAGE_SIZE = 100;
const collator = new Intl.Collator(undefined, { numeric: true });

function orderIn(query: URLSearchParams): { sort: ColumnKey; descending: boolean } {
  const asked = query.get('sort') ?? '';
  const sort = Object.hasOwn(columns, asked) ? (asked as ColumnKey) : 'dropped';
  return { sort, descending: query.get('order') !== 'up' };
}

function select(listeners: Iterable<ListenerSummary>, query: URLSearchParams): ListenerSummary[] {
  const matches = matcher(query.get('search') ?? '');
  const { sort, descending } = orderIn(query);
  const { value } = columns[sort];
  return [...listeners]
    .filter(({ name, app, pattern, backpressure, mode }) => matches(name, app, pattern, backpressure, mode))
    .sort((a, b) => {
      const [x, y] = descending ? [value(b), value(a)] : [value(a), value(b)];
      return (typeof x === 'string' ? collator.compare(x, String(y)) : x - Number(y)) || a.id - b.id;
    });
}

function sortBy({ query, setQuery }: Addressed, sort: ColumnKey): void {
  const before = orderIn(query);
  const descending = sort === before.sort ? !before.descending : columns[sort].kind === 'number';
  setQuery({ sort, order: descending ? '' : 'up', page: '' });
}

function Toolbar({ summary, ...address }: Addressed & { summary: string }): VNode {
  const view = orderIn(address.query);
  return (
    <div class="toolbar">
      <Search label="Search listeners" hint="Search by name, app, pattern or policy" {...address} />
      <div class="sorter">
        <select
          aria-label="Sort by"
          value={view.sort}
          onChange={({ currentTarget }) => sortBy(address, currentTarget.value as ColumnKey)}
        >
          {columnList.map(([key, { title }]) => (
            <option key={key} value={key}>
              {title}
            </option>
          ))}
        </select>
        <button class="square" aria-label="Reverse the order" onClick={() => sortBy(address, view.sort)}>
          <Icon name={view.descending ? 'down' : 'up'} />
        </button>
      </div>
      <span class="note">{summary}</span>
    </div>
  );
}

function Headings(address: Addressed): VNode {
  const view = orderIn(address.query);
  const order = view.descending ? 'descending' : 'ascending';
  return (
    <tr>
      {columnList.map(([key, { title, hint, kind }]) => (
        <th
          key={key}
          scope="col"
          class={`${kind} col-${key}`}
          aria-sort={key === view.sort ? order : undefined}
        >
          <button title={hint} onClick={() => sortBy(address, key)}>
            {title}
            {key === view.sort && <Icon name={view.descending ? 'down' : 'up'} />}
          </button>
        </th>
      ))}
    </tr>
  );
}

function Row({ listener }: { listener: ListenerSummary }): VNode {
  return useMemo(
    () => (
      <tr>
        {columnList.map(([key, { title, kind, cell }]) => {
          const Cell = key === 'name' ? 'th' : 'td';
          return (
            <Cell key={key} class={`${kind} col-${key}`} data-label={title}>
              {cell(listener)}
            </Cell>
          );
        })}
      </tr>
    ),
    [listener],
  );
}

export function Handlers({ snapshot: { listeners }, ...address }: Addressed & { snapshot: Snapshot }): VNode {
  const { query, setQuery } = address;
  const search = query.get('search');
  const body = useRef<HTMLTableSectionElement>(null);
  const found = select(listeners.values(), query);
  const page = Math.min(pageIn(query), Math.max(0, Math.ceil(found.length / PAGE_SIZE) - 1));
  const keys = found.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE).map(keyOf);
  // Rows keep their places while the keyboard moves among them, or Tab would skip some and repeat others.
  const shown = useSteadyOrder(keys, PAGE_SIZE, useTabbing(body), query.toString());
  const rows = shown.flatMap((key) => listeners.get(key) ?? []);

  const total = plural(listeners.size, 'listener');
  return (
    <section class="card paged">
      <h1 class="unseen">Handlers</h1>
      <Toolbar {...address} summary={search ? `${count(found.length)} of ${total}` : total} />
      <Pager page={page} size={PAGE_SIZE} total={found.length} setQuery={setQuery} />
      {listeners.size === 0 ? (
        <Empty title="No listeners yet">They appear here as soon as they are registered.</Empty>
      ) : found.length === 0 ? (
        <Empty title="No listener matches">
          Nothing has “{search}” in its name, app, pattern, policy or mode.
        </Empty>
      ) : (
        <table class="handlers">
          <thead>
            <Headings {...address} />
          </thead>
          <tbody ref={body}>
            {rows.map((listener) => (
              <Row key={keyOf(listener)} listener={listener} />
            ))}
          </tbody>
        </table>
      )}
      <HeldOrder shown={shown} wanted={keys} until="you press Escape or leave the table" />
    </section>
  );
}
