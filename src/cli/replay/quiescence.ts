import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { firstValueFrom, merge } from 'rxjs';
import type { BusInternals, RunningWork } from '../../bus/internals.js';
import { BusWarning } from '../../bus/errors.js';
import { PipeWork } from './pipe-work.js';
import type { RxjsTimers } from './rxjs-timers.js';

const WARN_AFTER_MS = 3000;
/** A handler that goes from real I/O to `ctx.sleep` tells nobody, so the wait for it also polls. */
const POLL_MS = 2;

/** Says when a virtual clock may move: once all work waits only on the bus or its timers. */
export class Quiescence {
  readonly pipeWork: PipeWork;
  readonly #bus: BusInternals;
  readonly #timers: RxjsTimers;
  readonly #warned = new Set<number>();

  constructor(bus: BusInternals, timers: RxjsTimers) {
    this.pipeWork = new PipeWork(bus);
    this.#bus = bus;
    this.#timers = timers;
  }

  async reached(): Promise<void> {
    await this.handlersRest();
    for (let goesOn = true; goesOn && this.pipeWork.isPending; await this.handlersRest())
      goesOn = await this.pipeWork.ended();
  }

  /** A handler that waits on anything else gets its timeout in real time, since the bus's clock stands still. */
  async handlersRest(): Promise<void> {
    let busySince = new Map<object, number>();
    for (;;) {
      await nextTurn();
      const busy = this.#bus
        .runningWork()
        .filter(({ waitsOnBus, token }) => !waitsOnBus && !this.#timers.runFor(token));
      if (busy.length === 0) return;
      const now = performance.now();
      busySince = new Map(busy.map(({ token }) => [token, busySince.get(token) ?? now]));
      for (const work of busy) this.#watch(work, now - busySince.get(work.token)!);
      await firstValueFrom(merge(this.#bus.workEnded$, sleep(POLL_MS)));
    }
  }

  #watch(work: RunningWork, busyMs: number): void {
    const { listener, timeoutMs } = work;
    if (busyMs >= Math.min(WARN_AFTER_MS, timeoutMs) && !this.#warned.has(listener.id)) {
      this.#warned.add(listener.id);
      const ending =
        timeoutMs === Infinity ? 'It has no timeout' : `It times out after ${timeoutMs} ms of real time`;
      const message =
        `'${listener.name}' waits on something other than the bus, which holds up the recording's clock. ` +
        `${ending}. To wait on that clock, use ctx.sleep.`;
      this.#bus.warn(new BusWarning('slow-handler', message));
    }
    if (busyMs >= timeoutMs) work.timeOut();
  }
}
