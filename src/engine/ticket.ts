import type { Unsubscribable } from 'rxjs';
import type { Wait } from './lending.js';
import type { Outcome } from './outcome.js';

/** What became of one value. Times are on the steady clock. */
export interface Ending {
  readonly outcome: Outcome | undefined;
  readonly error?: unknown;
  /** The error ended a run of stock operators, whose state starts again. */
  readonly restarted?: boolean;
  readonly attempts?: number;
  /** When its last attempt began, unless it was waiting for another. */
  readonly since?: number | undefined;
  /** Of the attempts that were retried: when the first began, and how long they took together. */
  readonly retried?: { readonly since: number; readonly runMs: number } | undefined;
}

/** What a ticket may do to a job that holds it. */
export interface TicketHolder {
  readonly ticket: Ticket | undefined;
  readonly running: boolean;
  /** Makes its publisher wait for the jobs ahead of it in a line. */
  readonly groupWait: Unsubscribable | undefined;
  settle(outcome: Outcome): void;
}

export type HoldKind = 'window' | 'batch';

/** How far a redelivered event got before: its listener had admitted it, or its handler had begun. */
export type Reached = 'listener' | 'handler';

/**
 * Travels beside a value, and stands for the deliveries behind it: one, or those of a batch. They settle
 * once every `retain` has had its `release`. Outside a bus, values have no ticket.
 */
export interface Ticket {
  /** The handler's publish that waits for it. */
  readonly wait: Wait | undefined;
  /** Its event's fan-out is still on the stack. */
  readonly arriving: boolean;
  /** The tickets of a batch's values. */
  readonly parts?: readonly Ticket[];
  /** Its event comes again from a broker unless it is handled. Only such a ticket has the next three. */
  readonly durable?: boolean | undefined;
  /** A redelivery passes `drop_newest`, a throttle and `once`, and a debounce too if its handler had begun. */
  readonly redelivery?: Reached | undefined;
  /** Whether, under `restart`, it must leave the other's job running. */
  yieldsTo?(other: Ticket): boolean;
  /** Whether it holds back a job whose window has ended. If so, it calls `pass` later, or settles the job. */
  keeps?(holder: TicketHolder, pass: () => void): boolean | undefined;
  retain(holder?: TicketHolder): void;
  release(ending: Ending): void;
  /** Its value enters (1) or leaves (-1) a window or a batch. */
  hold(kind: HoldKind, change: 1 | -1): void;
  /** Lets its publisher go on without it. */
  defer(): void;
  /** `defer`, if its publisher is a handler. */
  deferHandler(): void;
}
