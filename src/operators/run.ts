import { isObservable, type Subscription } from 'rxjs';
import type { Delivery } from './delivery.js';
import { HandlerTimeoutError } from '../engine/errors.js';
import { Tenant } from './lending.js';
import type { Chained } from '../support/list.js';
import { follow, isPromiseLike } from './operate.js';
import type { Runner } from './runner.js';

/** One call of a handler, from the moment it has a slot until it gives the slot back. */
export class Run<T = unknown> implements Chained<Run> {
  /** Unset once the run has ended, so that a context which outlives it holds on to nothing. */
  delivery: Delivery<T> | undefined;
  /** Its part in lending. Most runs neither lend nor borrow, and have none. */
  tenant: Tenant | undefined;
  since: number;
  /** Its calls of `ctx.sleep` that have not returned. */
  sleeps = 0;
  previous: Run | undefined = undefined;
  next: Run | undefined = undefined;
  readonly runner: Runner;
  private controller: AbortController | undefined = undefined;
  private subscription: Subscription | undefined = undefined;

  constructor(delivery: Delivery<T>, since: number, lender: Tenant | undefined) {
    const { runner } = delivery.scope;
    this.delivery = delivery;
    this.tenant = lender && new Tenant(delivery, lender);
    this.since = since;
    this.runner = runner;
    runner.runs.add(this);
  }

  get active(): boolean {
    return this.delivery !== undefined;
  }

  get timeoutMs(): number {
    return this.delivery?.scope.timeoutMs ?? Infinity;
  }

  /** Whether it has a publish that has not resolved. */
  get publishing(): boolean {
    return !!this.tenant?.publishes;
  }

  /** Makes the run one that waits for deliveries, and lends them its slot. */
  asWaiter(): Tenant {
    return (this.tenant ??= new Tenant(this.delivery, undefined));
  }

  /** Made on first use: an AbortController costs more than all the rest of a delivery. */
  get signal(): AbortSignal {
    return (this.controller ??= new AbortController()).signal;
  }

  /** Calls the handler, and ends the run when its work ends. */
  call(delivery: Delivery<T>, atOnce: boolean): void {
    const { hooks } = delivery.scope;
    try {
      const result = hooks.call(delivery.value, this, atOnce);
      if (isPromiseLike(result)) {
        result.then(
          () => this.end('handled'),
          (error: unknown) => this.end('failed', error),
        );
        this.runner.watchSoon(this);
      } else if (isObservable(result) && !delivery.outcome) {
        this.runner.watch(this);
        hooks.within(delivery.value, this, () =>
          follow(result, (subscription) => (this.subscription = subscription), {
            complete: () => this.end('handled'),
            error: (error) => this.end('failed', error),
          }),
        );
      } else {
        this.end('handled');
      }
    } catch (error) {
      this.end('failed', error);
    }
  }

  /**
   * Aborts the run, whose delivery was cancelled. An Observable stops here. A promise cannot be
   * stopped, so it keeps its slot until it settles or times out.
   */
  unsubscribe(): void {
    this.abort();
    if (this.subscription) this.end('cancelled');
  }

  timeOut(): void {
    if (!this.delivery) return;
    const error = new HandlerTimeoutError(`The handler did not finish within ${this.timeoutMs} ms`);
    this.end('timedOut', error);
  }

  /** Cancels the run and takes its slot back, whether or not the handler stops. */
  abandon(): void {
    this.end('cancelled');
  }

  private abort(reason?: unknown): void {
    (this.controller ??= new AbortController()).abort(reason);
    try {
      this.subscription?.unsubscribe();
    } catch (error) {
      // The handler's own teardown threw. Its delivery has an outcome, and its slot must still go back.
      console.error(error);
    }
  }

  private end(outcome: 'handled' | 'failed' | 'timedOut' | 'cancelled', error?: unknown): void {
    const { delivery, tenant } = this;
    if (!delivery) return;
    const runner = this.runner;
    const lender = tenant?.lender;
    this.delivery = undefined;
    runner.runs.remove(this);
    if (!tenant || tenant.vacate()) runner.semaphore.release();
    delivery.leaveSlot();
    if (outcome === 'timedOut' || outcome === 'cancelled') this.abort(error);
    if (outcome === 'failed') delivery.fail(error);
    else delivery.settle(outcome, error);
    tenant?.reclaim();
    lender?.reclaim();
    runner.semaphore.wake();
    runner.ended();
  }
}
