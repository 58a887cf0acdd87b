import {
  defer,
  distinctUntilChanged,
  fromEvent,
  interval,
  map,
  merge,
  of,
  startWith,
  type Observable,
} from 'rxjs';

const WORKER_POLL_MS = 1000;

/** Chromium keeps `navigator.onLine` current in a worker, but sends it no events. */
const changes = (): Observable<unknown> =>
  'document' in globalThis
    ? merge(fromEvent(globalThis, 'online'), fromEvent(globalThis, 'offline'))
    : interval(WORKER_POLL_MS);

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
    : changes().pipe(
        startWith(undefined),
        map(() => navigator.onLine),
        distinctUntilChanged(),
      ),
);
