/** @jsxImportSource preact */
import type { ComponentChildren, VNode } from 'preact';
import type { ListenerKey } from '../../../adapters/sqlite/records.js';
import type { ListenerSummary } from '../../api-types.js';
import { keyOf } from '../../listener-key.js';
import { UNREACHABLE } from '../frame/api.js';
import { count, duration } from './format.js';
import type { Snapshot } from '../frame/live.js';
import { listenerLink, type Addressed } from '../frame/route.js';
import { dropText, isChronic, isHeldUp, isWaiting, waitOf } from './verdicts.js';

const icons = {
  gate: 'M6 4v16M18 4v16M6 11h12',
  warning: 'M12 3.5 21.5 20h-19zM12 10v4.5M12 17.2v.1',
  clock: 'M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM12 7.5V12l3 2',
  pause: 'M9 6v12M15 6v12',
  play: 'M8 5.5v13l10-6.5z',
  moon: 'M20 14.5A8.5 8.5 0 0 1 9.5 4 8.5 8.5 0 1 0 20 14.5z',
  sun: 'M12 8a4 4 0 1 0 0 8 4 4 0 0 0 0-8zM12 2v2M12 20v2M2 12h2M20 12h2M5 5l1.4 1.4M17.6 17.6 19 19M5 19l1.4-1.4M17.6 6.4 19 5',
  up: 'M12 19V5M6 11l6-6 6 6',
  down: 'M12 5v14M6 13l6 6 6-6',
  leave: 'M10 4H5v16h5M10 12h10M16 8l4 4-4 4',
  back: 'M19 12H5M11 6l-6 6 6 6',
};

export const Icon = ({ name }: { name: keyof typeof icons }): VNode => (
  <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
    <path d={icons[name]} />
  </svg>
);

export const Card = (props: {
  title: string;
  note?: ComponentChildren;
  children: ComponentChildren;
}): VNode => (
  <section class="card" aria-label={props.title}>
    <header>
      <h2>{props.title}</h2>
      {props.note && <div class="note">{props.note}</div>}
    </header>
    {props.children}
  </section>
);

export const Empty = ({ title, children }: { title: string; children?: ComponentChildren }): VNode => (
  <div class="empty">
    <strong>{title}</strong>
    {children && <p>{children}</p>}
  </div>
);

/** Stands in for an answer that has not come, and says so if none can. */
export const Unloaded = ({
  problem,
  snapshot,
}: {
  problem: string | undefined;
  snapshot: Snapshot;
}): VNode =>
  problem || snapshot.stale ? (
    <Empty title="This cannot be loaded">{problem ?? UNREACHABLE}</Empty>
  ) : (
    <Empty title="Loading…" />
  );

export const Search = ({
  label,
  hint,
  query,
  setQuery,
}: Addressed & { label: string; hint: string }): VNode => (
  <input
    type="search"
    aria-label={label}
    placeholder={hint}
    value={query.get('search') ?? ''}
    onInput={({ currentTarget }) => setQuery({ search: currentTarget.value, page: '' })}
  />
);

export type Figure = [label: string, value: number, tone?: 'bad'];

export const Figures = ({ of }: { of: Figure[] }): VNode => (
  <dl class="figures">
    {of.map(([label, value, tone]) => (
      <div key={label}>
        <dt>{label}</dt>
        <dd class={value === 0 ? 'zero' : tone && 'bad-text'}>{count(value)}</dd>
      </div>
    ))}
  </dl>
);

export const Tile = (props: {
  label: string;
  value: ComponentChildren;
  note: ComponentChildren;
  flag?: VNode | false;
}): VNode => (
  <div class="tile">
    <dt>{props.label}</dt>
    <dd class="value">
      {props.value}
      {props.flag}
    </dd>
    <dd class="note">{props.note}</dd>
  </div>
);

export const Flag = (props: {
  tone: 'bad' | 'warn';
  icon?: 'clock' | 'pause';
  children: ComponentChildren;
}): VNode => (
  <span class={`flag ${props.tone}`}>
    <Icon name={props.icon ?? 'warning'} />
    {props.children}
  </span>
);

/** `share` is from 0 to 1. The figure always stands beside it, so a screen reader can pass it by. */
export const Bar = ({ share, tone = '' }: { share: number; tone?: string }): VNode => (
  <div class={`bar ${tone}`} aria-hidden="true">
    {share > 0 && <div style={{ width: `${100 * share}%` }} />}
  </div>
);

/** Namesakes are numbered from the second on. */
export const labelOf = ({ name, occurrence }: ListenerKey): string =>
  occurrence > 1 ? `${name} #${occurrence}` : name;

/** It is a link, unless the listener is missing `among` a snapshot's. `bdi` keeps a right-to-left name from turning its neighbours. */
export function Name({ listener, among }: { listener: ListenerKey; among?: Snapshot }): VNode {
  const label = labelOf(listener);
  const isGone = among?.listeners.has(keyOf(listener)) === false;
  return (
    <span class="name">
      <bdi>{isGone ? label : <a href={listenerLink(listener)}>{label}</a>}</bdi>
      {listener.app !== null && <bdi class="app">{listener.app}</bdi>}
    </span>
  );
}

/** It breaks after a dot, unless it is so long that the marks would slow the page. */
export const Topic = ({ text }: { text: string }): VNode => (
  <code>{text.length > 200 ? text : text.split(/(?<=\.)/).flatMap((part) => [part, <wbr />])}</code>
);

/** Nothing at zero. A chronic dropper has a fill, a sign and a word, so that colour is never the only cue. */
export function Drops({ listener }: { listener: ListenerSummary }): VNode | null {
  if (listener.backpressure_dropped_count === 0) return null;
  const text = <span class="drop-count">{dropText(listener)}</span>;
  if (!isChronic(listener)) return <span class="flag plain">{text}</span>;
  return (
    <Flag tone="bad">
      {text} <small>chronic</small>
    </Flag>
  );
}

export function Wait({ listener }: { listener: ListenerSummary }): VNode {
  const ms = waitOf(listener);
  if (ms < 0) return <span class="zero">–</span>;
  const text = duration(ms);
  if (!isHeldUp(listener)) return <>{text}</>;
  return (
    <Flag tone="warn" icon="clock">
      {text} <small>{listener.paused ? 'paused' : isWaiting(listener) ? 'waiting' : 'late'}</small>
    </Flag>
  );
}
