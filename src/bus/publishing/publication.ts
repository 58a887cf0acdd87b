import { isFailure, type Ending, type Outcome } from '../../engine/outcome.js';
import type { Wait } from '../../engine/slots/lending.js';
import type { BusEvent } from '../events.js';
import type { Backlog } from '../lifecycle/backlog.js';
import type { AsyncScope } from '../listening/ambient.js';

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

/**
 * An accepted event, and the publish that waits for its deliveries.
 *
 * An outsider's publish is also the origin of those that handlers make because of it. While the backlog is high it
 * is braked: it returns only when all of them have ended. So a producer that awaits is slowed on any path.
 */
export class Publication {
  /** Set when a handler waits for the publish, and so lends its slot. */
  wait: Wait | undefined = undefined;
  awaitedByOutsider = false;
  /** Aborting it cancels the deliveries. */
  signal: AbortSignal | undefined = undefined;
  /** Called when all its deliveries have settled, the deferred ones too, or wait for a later event. */
  onEnded: (() => void) | undefined = undefined;
  /** Its event only stands for a flow's value that belongs to none. */
  invented = false;
  private readonly receipt = emptyReceipt('inline');
  /** Both counts begin with one for the fan-out itself. */
  private awaited = 1;
  private unsettled = 1;
  private origin: Publication | undefined = undefined;
  /** For an origin: the backlog until it has returned, and how many publications of its chain have not ended. */
  private backlog: Backlog | undefined = undefined;
  private chain = 0;
  private letGo: (() => void) | undefined = undefined;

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

  /** Makes it a handler's inline publish. */
  awaitBy(wait: Wait): void {
    this.wait = wait;
    wait.hold.publishes++;
  }

  /** Makes it an outsider's inline publish, which `backlog` may brake. */
  awaitOutside(backlog: Backlog | undefined): void {
    this.awaitedByOutsider = true;
    this.backlog = backlog;
    this.origin = this;
    this.chain = 1;
  }

  /** A handler of `cause` has published it. */
  follow({ origin }: Publication): void {
    if (!origin?.backlog) return;
    this.origin = origin;
    origin.chain++;
  }

  /** Its chain has come to a wait that its origin may be the cause of. */
  neverBrake(): void {
    const { origin } = this;
    if (!origin) return;
    origin.backlog = undefined;
    origin.letGo?.();
  }

  addDelivery(): void {
    this.awaited++;
    this.unsettled++;
  }

  defer(): void {
    this.count('deferred');
    this.stopAwaiting();
  }

  settle(listener: string, { outcome = 'suppressed', error }: Ending): void {
    this.count(outcome);
    if (isFailure(outcome)) this.receipt.errors.push({ listener, error });
    this.release();
  }

  /** Ends the fan-out, or a delivery that was waited for. */
  release(): void {
    this.releaseDeferred();
    this.stopAwaiting();
  }

  releaseDeferred(): void {
    if (--this.unsettled > 0) return;
    const { origin } = this;
    if (origin && --origin.chain === 0) origin.letGo?.();
    this.onEnded?.();
  }

  private count(outcome: Outcome | 'deferred'): void {
    const { outcomes } = this.receipt;
    outcomes[outcome] = (outcomes[outcome] ?? 0) + 1;
  }

  private stopAwaiting(): void {
    if (--this.awaited > 0) return;
    if (this.wait) this.wait.hold.endPublish(this.resolve.bind(this));
    else if (this.chain > 0 && this.backlog?.isHigh) this.letGo = this.backlog.brake(this.resolve.bind(this));
    else this.resolve();
  }

  private resolve(): void {
    this.backlog = this.letGo = undefined;
    this.answer(this.receipt);
  }
}
