import { defer, distinctUntilChanged, fromEvent, map, merge, startWith, type Observable } from 'rxjs';

/** Whether the browser believes that it has a network: now, and then at each change. */
export const online$: Observable<boolean> = /* @__PURE__ */ defer(() =>
  merge(fromEvent(globalThis, 'online'), fromEvent(globalThis, 'offline')).pipe(
    startWith(undefined),
    map(() => navigator.onLine),
    distinctUntilChanged(),
  ),
);
