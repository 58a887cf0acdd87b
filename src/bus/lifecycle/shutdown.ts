import { firstValueFrom, Subject } from 'rxjs';
import type { Core } from '../core.js';
import type { Listeners } from '../listening/listeners.js';

export interface ShutdownResult {
  /** Nothing was left: all work ended in time, and no delivery was still held. */
  drained: boolean;
  /** The deliveries that were cancelled: by the timeout, by a pause, or because nothing could flush them. */
  cancelled: number;
}

/** The one drain path, for every transport. */
export class Shutdown {
  readonly #core: Core;
  readonly #listeners: Listeners;
  readonly #verdict = new Subject<boolean>();
  #result: Promise<ShutdownResult> | undefined;

  constructor(core: Core, listeners: Listeners) {
    this.#core = core;
    this.#listeners = listeners;
  }

  /** Later calls get the first one's result. */
  begin(timeoutMs: number | null): Promise<ShutdownResult> {
    if (this.#result) return this.#result;
    const core = this.#core;
    const timer =
      timeoutMs === null ? undefined : core.settings.scheduler.schedule(() => this.giveUp(), timeoutMs);
    this.#result = firstValueFrom(this.#verdict).then((drained) => {
      timer?.unsubscribe();
      return this.#close((drained || core.isIdle) && core.backlog.size + core.abandoned === 0);
    });

    core.state = 'closing';
    for (const link of core.links) link.stop();
    core.closing$.next();
    void core.whenIdle().then(() => this.#verdict.next(true));
    return this.#result;
  }

  /** Ends a drain that is under way, as its timeout does. */
  giveUp(): void {
    this.#verdict.next(false);
  }

  async #close(drained: boolean): Promise<ShutdownResult> {
    const core = this.#core;
    const cancelledBefore = core.outcomes.cancelled ?? 0;
    core.state = 'closed';
    const disconnected = [...core.links].map((link) => link.close());
    // What waits goes first, so that nothing starts on the slots that the running handlers give up.
    for (const { subscription } of this.#listeners.all()) subscription.unsubscribe();
    core.runner.abandon();
    core.projects.abandon();
    const cancelled = (core.outcomes.cancelled ?? 0) - cancelledBefore + core.abandoned;
    core.errorLog.flush();
    core.closed$.next();
    core.activity.complete();
    await Promise.all(disconnected);
    return { drained, cancelled };
  }
}
