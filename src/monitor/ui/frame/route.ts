import { useLayoutEffect, useState } from 'preact/hooks';
import type { ListenerKey } from '../../../adapters/sqlite/records.js';

export const tabs = { overview: 'Overview', handlers: 'Handlers', failures: 'Failures', broker: 'Broker' };

export type Tab = keyof typeof tabs;

/** All that a view shows is in its address, so that a reload, Back and a pasted link bring it back. */
export interface Route {
  tab: Tab;
  /** By app, name and occurrence; or by id, which holds only until a reload. */
  listener?: ListenerKey | number;
  query: URLSearchParams;
}

/** Changes the query of the present address. An empty value removes its parameter. */
export type SetQuery = (changes: Record<string, string>) => void;

export interface Addressed {
  query: URLSearchParams;
  setQuery: SetQuery;
}

const withQuery = (path: string, query: URLSearchParams): string =>
  `${path}?${query.toString()}`.replace(/\?$/, '');

export function listenerLink({ app, name, occurrence }: ListenerKey): string {
  const query = {
    name,
    ...(app !== null && { app }),
    ...(occurrence > 1 && { occurrence: `${occurrence}` }),
  };
  return withQuery('#/handlers/listener', new URLSearchParams(query));
}

/** The search, order and page with which each tab was left. */
const lastAddress = new Map<Tab, string>();

export const tabLink = (tab: Tab): string => lastAddress.get(tab) ?? `#/${tab}`;

function current(): Route {
  const [path = '', ...rest] = location.hash.split('?');
  const query = new URLSearchParams(rest.join('?'));
  const [, name = '', subject] = path.split('/');
  const tab = Object.hasOwn(tabs, name) ? (name as Tab) : 'overview';
  if (tab === 'handlers' && subject === 'listener') {
    const occurrence = Number(query.get('occurrence') ?? 1);
    return { tab, query, listener: { app: query.get('app'), name: query.get('name') ?? '', occurrence } };
  }
  if (tab === 'handlers' && /^\d+$/.test(subject ?? '')) return { tab, query, listener: Number(subject) };
  lastAddress.set(tab, withQuery(`#/${tab}`, query));
  return { tab, query };
}

export function useRoute(): [Route, SetQuery] {
  const [route, setRoute] = useState(current);
  // An ordinary effect runs after the first paint, and would miss a change that came before it.
  useLayoutEffect(() => addEventListener('hashchange', () => setRoute(current())), []);

  function setQuery(changes: Record<string, string>): void {
    const query = new URLSearchParams(
      Object.entries({ ...Object.fromEntries(route.query), ...changes }).filter(([, value]) => value),
    );
    const [path = ''] = location.hash.split('?');
    history.replaceState(history.state, '', withQuery(path, query));
    setRoute(current());
  }
  return [route, setQuery];
}
