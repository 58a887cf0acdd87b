import type { Observable } from 'rxjs';
import type { Delivery } from './delivery.js';
import { Scope } from './job.js';
import type { Outcome } from '../engine/outcome.js';
import type { PipelineOptions, RetryOptions } from './pipeline-options.js';
import type { Run } from './run.js';
import type { Runner } from './runner.js';

/** How a listener's pipeline reaches its owner: `listen`, or the bus. Only the first two may throw. */
export interface ListenerHooks<T> {
  /** Calls the handler. `atOnce` says that the value has not waited, so its sender is on the stack. */
  call(value: T, run: Run<T>, atOnce: boolean): unknown;
  /** Runs `work` as a part of the handler. Subscribing to the Observable that it returned is one. */
  within(value: T, run: Run<T>, work: () => void): void;
  received?(delivery: Delivery<T>): void;
  deferred?(delivery: Delivery<T>): void;
  settled(delivery: Delivery<T>, outcome: Outcome, error: unknown): void;
  /** A time that may stand for the start of a run that did not wait, to save reading the clock. */
  arrivalTime?(value: T): number | undefined;
  /** Takes each delivery whose turn has come, and calls its `requestSlot` when the handler is ready. */
  whenReady?(delivery: Delivery<T>): void;
  /** Emits when debounce windows are to end at once. */
  readonly hurry?: Observable<unknown>;
}

export const DEFAULT_TIMEOUT_MS = 600_000;

/** The unsettled deliveries of one listener. */
export class ListenerScope<T> extends Scope<T> {
  readonly timeoutMs: number;
  readonly retry: RetryOptions | undefined;
  /** Set while its deliveries wait for something that lending cannot see. Nobody may wait for them then. */
  defersAll = false;

  constructor(
    readonly runner: Runner,
    readonly hooks: ListenerHooks<T>,
    { timeoutMs = DEFAULT_TIMEOUT_MS, retry }: Pick<PipelineOptions<T>, 'timeoutMs' | 'retry'>,
  ) {
    super();
    this.timeoutMs = timeoutMs ?? Infinity;
    this.retry = retry;
  }

  /** Begins an attempt, by asking for a slot. */
  begin(delivery: Delivery<T>): void {
    if (this.hooks.whenReady) this.hooks.whenReady(delivery);
    else delivery.requestSlot();
  }

  start(delivery: Delivery<T>): void {
    delivery.run();
  }

  settled(delivery: Delivery<T>, outcome: Outcome, error: unknown): void {
    delivery.release();
    this.hooks.settled(delivery, outcome, error);
  }

  /** Lets the publishers of all its deliveries go on, and those of later ones until `defersAll` is unset. */
  deferAll(): void {
    if (this.defersAll) return;
    this.defersAll = true;
    for (const delivery of this.jobs.toArray() as Delivery<T>[]) delivery.defer();
  }

  /** Cancels the deliveries that wait. Running handlers finish. */
  cancelWaiting(): void {
    this.close((delivery) => (delivery as Delivery<T>).running);
  }
}
