import type { Wait } from './lending.js';
import type { Ending, HoldKind, Ticket, TicketHolder } from './ticket.js';

/** The ticket of a batch. Whatever happens to it happens to those of its values. */
export class BatchTicket implements Ticket {
  constructor(readonly parts: readonly Ticket[]) {}

  /** Only the value that filled the batch is still waited for. */
  get wait(): Wait | undefined {
    return this.parts.at(-1)?.wait;
  }

  retain(holder?: TicketHolder): void {
    for (const part of this.parts) part.retain(holder);
  }

  release(ending: Ending): void {
    for (const part of this.parts) part.release(ending);
  }

  hold(kind: HoldKind, change: 1 | -1): void {
    for (const part of this.parts) part.hold(kind, change);
  }

  defer(): void {
    for (const part of this.parts) part.defer();
  }

  deferHandler(): void {
    for (const part of this.parts) part.deferHandler();
  }
}
