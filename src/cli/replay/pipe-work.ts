import { filter, firstValueFrom, fromEvent, map, merge, Observable } from 'rxjs';
import { BusWarning } from '../../bus/errors.js';
import type { BusInternals } from '../../bus/internals.js';

const PATIENCE_MS = 10_000;

const TOO_SLOW =
  `Work in a flow's pipe has not ended after ${PATIENCE_MS} ms of real time, so the recording's clock ` +
  'no longer waits for such work. Mock slow requests, close what the module keeps open, or use --speed';

/** It does not keep the event loop alive. */
const patience$ = new Observable<'slow'>((subscriber) => {
  const timer = setTimeout(() => subscriber.next('slow'), PATIENCE_MS).unref();
  return () => clearTimeout(timer);
});

/**
 * The work of RxJS's own operators, such as the promise of a `concatMap`. It may wait for real I/O, for the clock or
 * for a later event, and does not say which. Once Node's event loop has run empty, it is not real I/O.
 */
export class PipeWork {
  /** The clock does not wait for it. */
  isIgnored = false;
  readonly #bus: BusInternals;

  constructor(bus: BusInternals) {
    this.#bus = bus;
  }

  get isPending(): boolean {
    return !this.isIgnored && this.#bus.backlog.held.work > 0;
  }

  /** Waits until some of it has ended, and says so, or until none can end by itself. */
  async ended(): Promise<boolean> {
    const { workEnded$, backlog } = this.#bus;
    const before = backlog.held.work;
    const result = await firstValueFrom(
      merge(
        workEnded$.pipe(
          filter(() => backlog.held.work < before),
          map(() => 'ended'),
        ),
        fromEvent(process, 'beforeExit').pipe(map(() => 'waiting')),
        patience$,
      ),
    );
    if (result === 'slow') {
      this.isIgnored = true;
      this.#bus.warn(new BusWarning('slow-handler', TOO_SLOW));
    }
    return result === 'ended';
  }
}
