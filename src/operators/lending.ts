/*
 * Why a handler may await a publish without deadlock.
 *
 * Lending. The runs on one slot form a chain, from the one that took it to the latest borrower. The
 * last of them may lend the slot to a delivery that it waits for, directly or as the head of a line.
 * The slot is free when the chain is empty.
 *
 * The circle test. A run waits for its inline deliveries and for its borrower, and a delivery in a
 * line waits for the head. Only joining a busy line can close a circle of such waits, so that wait is
 * refused when it would.
 *
 * Together: follow the waits from any run. With no circle they end, either at a run that is making
 * progress, or at a delivery that wants a slot. The last run on that path has no borrower, or the path
 * could follow the borrower instead, so it lends.
 */
import type { Line } from './line.js';
import { List } from '../support/list.js';

/** What lending needs to know of a delivery. */
export interface Dependant {
  /** The handler whose publish waits for this delivery. */
  readonly waiter: Tenant | undefined;
  readonly place: { readonly line: Line } | undefined;
  readonly wantsSlot: boolean;
  readonly outcome: unknown;
  /** Leaves the semaphore's queue, and starts on the lender's slot. */
  borrow(lender: Tenant): void;
}

/** For each line, the handlers that wait for deliveries in it, and for how many. */
const lineWaiters = new WeakMap<Line, Map<Tenant, number>>();

export function countLineWaiter(line: Line, waiter: Tenant, change: 1 | -1): void {
  const waiters = lineWaiters.get(line) ?? new Map<Tenant, number>();
  lineWaiters.set(line, waiters);
  const count = (waiters.get(waiter) ?? 0) + change;
  if (count > 0) waiters.set(waiter, count);
  else waiters.delete(waiter);
}

/** The running handlers that wait for a delivery which stands in no line, or heads one. */
export function waitersOf({ waiter, place, outcome }: Dependant): Tenant[] {
  if (outcome) return [];
  const found = waiter?.active ? [waiter] : [];
  const waiters = place && lineWaiters.get(place.line);
  for (const other of waiters?.keys() ?? []) {
    if (other.active) found.push(other);
    else waiters?.delete(other);
  }
  return found;
}

/** One run's hold on a slot, taken or borrowed. */
export class Tenant {
  lender: Tenant | undefined;
  borrower: Tenant | undefined = undefined;
  /** Its inline publishes that have not resolved. */
  publishes = 0;
  /** Deliveries that asked for the slot while it was lent. Some may have found another since. */
  #applicants: List<Dependant> | undefined;
  #resumeLastPublish: (() => void) | undefined;
  #lending = false;

  /** @param delivery What the run is handling. It is unset once the run has ended. */
  constructor(
    public delivery: Dependant | undefined,
    lender: Tenant | undefined,
  ) {
    this.lender = lender;
    if (lender) lender.borrower = this;
  }

  get active(): boolean {
    return this.delivery !== undefined;
  }

  /** Whether it waits for anything. If not, it is in no circle, and the walk can be saved. */
  get waits(): boolean {
    return this.publishes > 0 || !!this.borrower;
  }

  /** Whether `head` already waits for this run, so that to wait for `head` would close a circle. */
  isAwaitedBy(head: unknown): boolean {
    const reached = new Set<Tenant>([this]);
    for (const { delivery, lender } of reached) {
      if (delivery === head) return true;
      if (lender) reached.add(lender);
      if (delivery) for (const waiter of waitersOf(delivery)) reached.add(waiter);
    }
    return false;
  }

  /** Lends the slot to a delivery that this run waits for, now or when the slot is back. */
  offerSlot(delivery: Dependant): void {
    if (!delivery.wantsSlot) return;
    const applicants = (this.#applicants ??= new List());
    while (applicants.first && !applicants.first.value.wantsSlot) applicants.shift();
    applicants.push(delivery);
    this.#lend();
  }

  /** Calls `resume` when a publish whose deliveries have settled may resolve. */
  endPublish(resume: () => void): void {
    if (this.borrower && this.publishes === 1) {
      this.#resumeLastPublish = resume;
    } else {
      this.publishes--;
      resume();
    }
  }

  /** Leaves the chain, and says whether that frees the slot. Then `reclaim` it and its lender. */
  vacate(): boolean {
    const { lender, borrower } = this;
    if (lender) lender.borrower = borrower;
    if (borrower) borrower.lender = lender;
    this.delivery = this.lender = this.borrower = this.#applicants = undefined;
    return !lender && !borrower;
  }

  /** Goes on with what waited for the slot to come back, if it has. */
  reclaim(): void {
    if (this.borrower) return;
    const resume = this.#resumeLastPublish;
    if (resume) {
      this.#resumeLastPublish = undefined;
      this.publishes--;
      resume();
    }
    this.#lend();
  }

  /** A loop, so that a run of synchronous borrowers does not grow the stack. */
  #lend(): void {
    if (this.#lending) return;
    this.#lending = true;
    for (let next; !this.borrower && (next = this.#applicants?.shift());) {
      if (next.wantsSlot && waitersOf(next).includes(this)) next.borrow(this);
    }
    this.#lending = false;
  }
}
