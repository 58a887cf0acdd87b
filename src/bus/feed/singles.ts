import { PermanentError } from '../../engine/errors.js';
import { CANCELLED, isCutOff, NOTHING, WORKED, type Ending } from '../../engine/outcome.js';
import { Batch, type Contents } from '../flow/batch.js';
import type { Delivery } from '../listening/delivery.js';
import { fedDeliveriesOf } from './handover.js';

/** The ticket of one item of a batch that was taken apart, which goes on as a batch of one. */
export class Single extends Batch {
  override readonly resumes = true;
  /** An operator that had passed its batch on has dropped it. */
  wasDropped = false;

  override met(operator: object, hasPassed: boolean): void {
    this.wasDropped ||=
      !hasPassed && fedDeliveriesOf(this).some(({ handover }) => handover.passage!.passesOf(operator) > 0);
    super.met(operator, hasPassed);
  }
}

/**
 * The items of one batch that was taken apart. A filter may rightly drop some of them. But if the pipe drops all,
 * as a `distinct` that has seen the batch does, nothing has done the batch's work, and they must not pass for done.
 * So an item that was dropped stays open until another has come through.
 */
export class Singles {
  readonly tickets: readonly Single[];
  /** Holds the dropped items. Whoever withdraws one of them finds through it the jobs that it waits for. */
  readonly #rest = new Batch([]);
  readonly #dropped: Delivery[] = [];
  /** How the dropped items are to end, once that is known. */
  #verdict: Ending | undefined;

  constructor(contents: Contents) {
    this.tickets = contents.items.flatMap((item) =>
      item.ticket ? new Single([item.ticket], { ...contents, values: [item.value], items: [item] }) : [],
    );
    for (const ticket of this.tickets) this.#rest.holders.add(ticket);
  }

  ended({ parts, wasDropped }: Single, ending: Ending): void {
    if (wasDropped && (ending === NOTHING || ending === WORKED)) {
      const item = parts[0] as Delivery;
      item.retain(this.#rest);
      if (this.#dropped.push(item) === this.tickets.length) this.#verdict ??= allSwallowed();
    } else this.#verdict ??= isCutOff(ending) ? CANCELLED : NOTHING;
    if (this.#verdict) for (const item of this.#dropped.splice(0)) item.release(this.#verdict, this.#rest);
  }
}

const allSwallowed = (): Ending => ({
  outcome: 'failed',
  error: new PermanentError('its batch was taken apart, and its pipe then swallowed every item'),
});
