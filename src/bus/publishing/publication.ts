import type { Wait } from '../../engine/lending.js';
import { isFailure, type Outcome } from '../../engine/outcome.js';
import type { AsyncScope } from '../listening/ambient.js';
import type { BusEvent } from '../events.js';

/** What became of a publish, by the time that it returned. */
export interface Receipt {
  /** A `background` receipt comes before the deliveries do, so it counts none. */
  delivery: 'inline' | 'background';
  /** `deferred` counts the deliveries that the publish did not wait for. */
  outcomes: Partial<Record<Outcome | 'deferred', number>>;
  errors: { listener: string; error: unknown }[];
}

export const emptyReceipt = (delivery: Receipt['delivery']): Receipt => ({
  delivery,
  outcomes: {},
  errors: [],
});

/** An accepted event, and the publish that waits for its deliveries. */
export class Publication {
  /** Set when a handler waits for the publish, and so lends its slot. */
  wait: Wait | undefined = undefined;
  awaitedByOutsider = false;
  /** Aborting it cancels the deliveries. */
  signal: AbortSignal | undefined = undefined;
  /** Called when all its deliveries have settled, the deferred ones too. */
  onEnded: (() => void) | undefined = undefined;
  /** Its event only stands for a flow's value that belongs to none. */
  invented = false;
  private readonly receipt = emptyReceipt('inline');
  /** Both counts begin with one for the fan-out itself. */
  private awaited = 1;
  private unsettled = 1;

  /**
   * @param acceptedAt When this bus took the event, on its steady clock.
   * @param scope The publisher's async context.
   * @param answer Called when the deliveries that the publish waits for have settled.
   */
  constructor(
    readonly event: BusEvent,
    readonly acceptedAt: number,
    readonly scope: AsyncScope | undefined,
    private readonly answer: (receipt: Receipt) => void,
  ) {}

  /** Makes it an inline publish: a handler's, or with no `wait` an outsider's. */
  awaitBy(wait: Wait | undefined): void {
    this.wait = wait;
    this.awaitedByOutsider = !wait;
    if (wait) wait.hold.publishes++;
  }

  addDelivery(): void {
    this.awaited++;
    this.unsettled++;
  }

  defer(): void {
    this.count('deferred');
    this.stopAwaiting();
  }

  settle(listener: string, outcome: Outcome, error: unknown): void {
    this.count(outcome);
    if (isFailure(outcome)) this.receipt.errors.push({ listener, error });
    this.release();
  }

  /** Ends the fan-out, or a delivery that was waited for. */
  release(): void {
    this.stopAwaiting();
    this.releaseDeferred();
  }

  releaseDeferred(): void {
    if (--this.unsettled === 0) this.onEnded?.();
  }

  private count(outcome: Outcome | 'deferred'): void {
    const { outcomes } = this.receipt;
    outcomes[outcome] = (outcomes[outcome] ?? 0) + 1;
  }

  private stopAwaiting(): void {
    if (--this.awaited > 0) return;
    if (this.wait) this.wait.hold.endPublish(() => this.answer(this.receipt));
    else this.answer(this.receipt);
  }
}
