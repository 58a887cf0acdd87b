/** @jsxImportSource preact */
import type { VNode } from 'preact';
import { count } from './format.js';
import type { Addressed } from '../frame/route.js';

/** From 0. The address counts from 1. */
export function pageIn(query: URLSearchParams, parameter = 'page'): number {
  const page = Number(query.get(parameter));
  return Number.isInteger(page) && page > 1 && page <= 10_000 ? page - 1 : 0;
}

interface Props extends Pick<Addressed, 'setQuery'> {
  page: number;
  size: number;
  /** Where it is not known, `more` says whether a page follows. */
  total?: number;
  more?: boolean;
  /** Its name in the address, where a view has two lists. */
  parameter?: string;
}

/** It stands before its list for the keyboard, and stays at the foot of the window for the eye. */
export function Pager({
  page,
  size,
  total,
  more = (page + 1) * size < (total ?? 0),
  parameter = 'page',
  setQuery,
}: Props): VNode | null {
  if (page === 0 && !more) return null;
  const last = Math.min((page + 1) * size, total ?? Infinity);

  // A `disabled` button would drop the focus, on reaching the last page.
  const button = (label: string, to: number, enabled: boolean): VNode => (
    <button
      aria-disabled={!enabled}
      onClick={({ currentTarget }) => {
        if (!enabled) return;
        setQuery({ [parameter]: to === 0 ? '' : `${to + 1}` });
        const { top } = currentTarget.closest('.card')!.getBoundingClientRect();
        if (top < 0) scrollBy(0, top - 100);
      }}
    >
      {label}
    </button>
  );
  return (
    <nav class="pager" aria-label="Pages">
      <span class="note" aria-live="polite">
        {total === undefined || last <= page * size
          ? `Page ${count(page + 1)}`
          : `${count(page * size + 1)}–${count(last)} of ${count(total)}`}
      </span>
      {button('Previous', page - 1, page > 0)}
      {button('Next', page + 1, more)}
    </nav>
  );
}
