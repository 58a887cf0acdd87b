import type { Wait } from './lending.js';
import type { Ending, HoldKind, Reached, Ticket, TicketHolder } from './ticket.js';

/** The ticket of a batch. Whatever happens to it happens to those of its values. */
export class BatchTicket implements Ticket {
  constructor(readonly parts: readonly Ticket[]) {}

  /** Only the value that filled the batch is still waited for. */
  get wait(): Wait | undefined {
    return this.parts.at(-1)?.wait;
  }

  get arriving(): boolean {
    return this.parts.at(-1)!.arriving;
  }

  get durable(): boolean {
    return this.parts.some((part) => part.durable);
  }

  get redelivery(): Reached | undefined {
    const reached = this.parts.map((part) => part.redelivery);
    return reached.includes('handler') ? 'handler' : reached.find(Boolean);
  }

  yieldsTo(other: Ticket): boolean {
    return this.parts.every((part) => part.yieldsTo?.(other));
  }

  keeps(holder: TicketHolder, pass: () => void): boolean | undefined {
    return this.parts[0]!.keeps?.(holder, pass);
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
