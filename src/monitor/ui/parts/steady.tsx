/** @jsxImportSource preact */
import type { RefObject, VNode } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';

/**
 * The keys to show, at most `size`. While `isHeld`, those on show keep their places and new ones join at the end if
 * there is room, so that nothing moves under the reader. A change of `view` ends the hold.
 */
export function useSteadyOrder(keys: string[], size: number, isHeld: boolean, view: string): string[] {
  const shown = useRef({ view, keys });
  const held = isHeld && shown.current.view === view ? shown.current.keys : [];
  const order = [...new Set([...held, ...keys])].slice(0, size);
  shown.current = { view, keys: order };
  return order;
}

/** Says that a list is out of order, while it is. It floats, because to take up room would move the list. */
export const HeldOrder = ({
  shown,
  wanted,
  until,
}: {
  shown: string[];
  wanted: string[];
  until: string;
}): VNode => (
  <div aria-live="polite">
    {wanted.some((key, index) => key !== shown[index]) && (
      <p class="held">The order is held until {until}.</p>
    )}
  </div>
);

/**
 * Whether a person is tabbing through a list. Focus alone does not say so, since Back puts it there too. A row that
 * has the focus keeps it when the list is reordered.
 */
export function useTabbing(list: RefObject<HTMLElement | null>): boolean {
  const [hasTabbed, setHasTabbed] = useState(false);
  useEffect(() => {
    const ended = new AbortController();
    const { signal } = ended;
    addEventListener(
      'keydown',
      ({ key }) => setHasTabbed((before) => key === 'Tab' || (before && key !== 'Escape')),
      { signal },
    );
    addEventListener('pointerdown', () => setHasTabbed(false), { signal });
    return () => ended.abort();
  }, []);

  const focused = list.current?.contains(document.activeElement) && (document.activeElement as HTMLElement);
  useLayoutEffect(() => {
    if (focused && document.activeElement === document.body) focused.focus({ preventScroll: true });
  });
  return hasTabbed && !!focused;
}
