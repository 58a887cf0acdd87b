import {
  defer,
  distinctUntilChanged,
  fromEvent,
  interval,
  map,
  merge,
  of,
  startWith,
  switchMap,
  takeWhile,
  type Observable,
} from 'rxjs';

const POLL_MS = 1000;

/** Chromium keeps `navigator.onLine` current in a worker, but sends it no events. */
const polled = (): Observable<boolean> =>
  interval(POLL_MS).pipe(
    startWith(undefined),
    map(() => navigator.onLine),
  );

/** It polls while offline, because Firefox may send no `online` event to a page that was loaded offline. */
const onPage = (): Observable<boolean> =>
  merge(fromEvent(globalThis, 'online'), fromEvent(globalThis, 'offline')).pipe(
    startWith(undefined),
    switchMap(() => polled().pipe(takeWhile((online) => !online, true))),
  );

/**
 * Whether the browser believes that it has a network: now, and then at each change. Where there is no such
 * belief, as on a server, it gives `true` and completes.
 *
 * @example
 * queue.on('note.edited', upload, { pauseWhile: online$.pipe(map((online) => !online)) });
 */
export const online$: Observable<boolean> = /* @__PURE__ */ defer(() =>
  (globalThis.navigator as Navigator | undefined)?.onLine === undefined
    ? of(true)
    : ('document' in globalThis ? onPage() : polled()).pipe(distinctUntilChanged()),
);
