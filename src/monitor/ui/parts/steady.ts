import { useRef } from 'preact/hooks';

/**
 * The keys to show. While `isHeld`, those on show keep their places and new ones join at the end, so that
 * nothing moves under the reader. A change of `view` ends the hold.
 */
export function useSteadyOrder(keys: string[], isHeld: boolean, view: string): string[] {
  const shown = useRef({ view, keys });
  const held = isHeld && shown.current.view === view ? shown.current.keys : [];
  // Twice the length leaves room for newcomers, beside keys whose items have gone.
  const order = [...new Set([...held, ...keys])].slice(0, Math.max(held.length, 2 * keys.length));
  shown.current = { view, keys: order };
  return order;
}
