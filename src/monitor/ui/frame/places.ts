/** Where the user was in one entry of the browser's history. */
interface Place {
  scrollY: number;
  /** The address of the link that had the focus. */
  link: string | undefined;
}

const PATIENCE_MS = 5000;

/** Gives the present entry of the history a mark, if it has none, and returns it. */
function entryMark(): number {
  if (typeof history.state !== 'number') history.replaceState(Math.random(), '');
  return history.state as number;
}

/** A view may have to fetch its rows, so this tries again at each change, until it succeeds or the user acts. */
function returnTo({ scrollY, link }: Place, main: HTMLElement, signal: AbortSignal): void {
  const observer = new MutationObserver(attempt);
  const stop = (): void => observer.disconnect();
  function attempt(): void {
    const target = [...main.querySelectorAll('a')].find(({ href }) => href === link);
    (target ?? main).focus({ preventScroll: true });
    scrollTo(0, scrollY);
    if ((target || !link) && Math.abs(window.scrollY - scrollY) < 1) stop();
  }
  observer.observe(main, { childList: true, subtree: true });
  signal.addEventListener('abort', stop);
  for (const type of ['wheel', 'pointerdown', 'keydown']) addEventListener(type, stop, { signal });
  setTimeout(stop, PATIENCE_MS);
  attempt();
}

/** Makes Back and Forward bring back the scroll position and the focus. A new view starts at its top. */
export function keepPlaces(main: HTMLElement): void {
  const places = new Map<number, Place>();
  let entry = entryMark();
  let link: string | undefined;
  let returning = new AbortController();
  history.scrollRestoration = 'manual';

  // Safari does not focus a link that is clicked.
  for (const type of ['focusin', 'click']) {
    addEventListener(type, ({ target }) => {
      link = target instanceof Element ? target.closest<HTMLAnchorElement>('main a')?.href : undefined;
    });
  }

  // `popstate` comes before `hashchange`, so the old view is still there.
  addEventListener('popstate', () => {
    returning.abort();
    places.set(entry, { scrollY, link });
    entry = entryMark();
  });
  addEventListener('hashchange', () => {
    const { signal } = (returning = new AbortController());
    const place = places.get(entry) ?? { scrollY: 0, link: undefined };
    requestAnimationFrame(() => signal.aborted || returnTo(place, main, signal));
  });
}
