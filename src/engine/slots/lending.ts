/*
 * Why a handler may await a publish without deadlock.
 *
 * Waits. A handler waits for the jobs of its inline publishes, and for its borrower. A job that stands in a
 * line waits for every running or slot-seeking job of its group: the head of a `queued` line, or, under
 * `concurrency`, `keyConcurrency` or a rate limit, all those of its listener.
 *
 * Lending. The attempts on one slot form a chain, from the one that took it to the latest borrower. The last
 * of them may lend the slot to a job that it waits for, directly or through a group. The slot is free when
 * the chain is empty. The first in the chain lends at once. A borrower, or a handler on a reserved slot,
 * lends for a publish only once that is being awaited; until then, that publish is not what holds it up.
 *
 * The circle test. A job that starts waits for nothing yet, so only joining a busy line can close a circle
 * of waits. That wait is refused when it would.
 *
 * Together: follow the waits from any handler that is held up. With no circle they end: at a handler that is
 * making progress, at a timer, or at a job that wants a slot. The last handler on that path has no borrower,
 * or the path could follow the borrower instead, so it lends.
 */
import type { Subscription, Unsubscribable } from 'rxjs';
import { List } from '../../support/list.js';
import type { FairSemaphore } from './semaphore.js';

/** A job's request for a slot. */
export interface Borrower {
  /** Leaves the semaphores' queues, and starts on the lender's slot. */
  borrow(lender: SlotHold): void;
}

/** Something that a handler waits for, and that may have a use for its slot: a job, or a group. */
export interface Applicant {
  /** Whom `lender` should lend to now. After giving nobody, it offers itself again if that changes. */
  borrowerFor(lender: SlotHold): Borrower | undefined;
}

/** What the circle test needs to know of a running job. */
interface RunningJob {
  readonly group: WaitGroup | undefined;
  readonly ticket: { readonly wait: Wait | undefined } | undefined;
}

/** Work that may publish and wait: a handler, a `project`, or what a stock operator does for an event. */
export interface Caller {
  /** Unset once the work has ended. */
  readonly job: RunningJob | undefined;
  /** Whose slot it runs on, if it has one. */
  readonly semaphore: FairSemaphore | undefined;
  hold: SlotHold | undefined;
}

/** Counts the times that a chain of waits was cut in the middle, each of which outdates every shortcut. */
let cuts = 0;

/** One attempt's hold on a slot, taken or borrowed. */
export class SlotHold {
  borrower: SlotHold | undefined = undefined;
  /** Its inline publishes that have not resolved. */
  publishes = 0;
  #applicants: List<Applicant> | undefined;
  #resumeLastPublish: (() => void) | undefined;
  #formerLender: SlotHold | undefined;
  #lending = false;
  #shortcut: SlotHold | undefined;
  #shortcutAt = -1;

  /** @param job It is unset once the attempt has ended. */
  constructor(
    public job: RunningJob | undefined,
    readonly semaphore: FairSemaphore | undefined,
    public lender?: SlotHold,
  ) {
    if (lender) lender.borrower = this;
    if (job?.group) job.group.holds++;
  }

  /** The running handler that waits for this one's job. */
  get #waiter(): SlotHold | undefined {
    const hold = this.job?.ticket?.wait?.hold;
    return hold?.job && hold;
  }

  /** Whether a job of `group` already waits for this attempt, so that to wait for them would close a circle. */
  isAwaitedBy(group: WaitGroup): boolean {
    if (group.holds === 0) return false;
    const reached = new Set([this.#firstFork()]);
    const groups = new Set<WaitGroup | undefined>();
    for (const hold of reached) {
      const own = hold.job?.group;
      if (own === group) return true;
      const others = groups.has(own) ? [] : (own?.waiters() ?? []);
      groups.add(own);
      for (const waiter of [hold.lender, hold.#waiter, ...others])
        if (waiter) reached.add(waiter.#firstFork());
    }
    return false;
  }

  /**
   * Follows the waiters for as long as there is just one, and no group. It remembers where that led, so a
   * long chain of publishes is not walked again for each new link.
   */
  #firstFork(): SlotHold {
    let hold = this as SlotHold;
    for (let waiter; hold.#shortcutAt !== cuts && (waiter = hold.#waiter); hold = waiter) {
      if (hold.job?.group || (hold.lender ?? waiter) !== waiter) break;
    }
    this.#shortcut = hold.#shortcutAt === cuts ? hold.#shortcut! : hold;
    this.#shortcutAt = cuts;
    return this.#shortcut;
  }

  /** To be called when it ceases to wait for something that may still be running. */
  stoppedWaiting(): void {
    cuts++;
  }

  /** Lends the slot to an applicant, now or when the slot is back. */
  offerSlot(applicant: Applicant): void {
    if (!this.job) return;
    (this.#applicants ??= new List()).push(applicant);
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

  /** Leaves the chain, and says whether that frees the slot. `wake` must follow. */
  vacate(): boolean {
    const { job, lender, borrower } = this;
    if (job?.group) job.group.holds--;
    if (this.publishes > 0 || borrower) cuts++;
    if (lender) lender.borrower = borrower;
    if (borrower) borrower.lender = lender;
    this.#formerLender = lender;
    this.job = this.lender = this.borrower = this.#applicants = this.#shortcut = undefined;
    return !lender && !borrower;
  }

  /** Goes on with what waited for the slot to come back, if it has. */
  wake(): void {
    if (this.borrower) return;
    const resume = this.#resumeLastPublish;
    const lender = this.#formerLender;
    this.#resumeLastPublish = this.#formerLender = undefined;
    if (resume) this.endPublish(resume);
    this.#lend();
    lender?.wake();
  }

  /** A loop, so that a run of synchronous borrowers does not grow the stack. */
  #lend(): void {
    if (this.#lending) return;
    this.#lending = true;
    for (let first; (first = this.#applicants?.first);) {
      const next = first.value.borrowerFor(this);
      if (!next) first.unsubscribe();
      else if (this.borrower) break;
      else next.borrow(this);
    }
    this.#lending = false;
  }
}

/** A handler's wait for what it has published. */
export class Wait {
  /** What is to be done once the handler lends for it. Unset from then on. */
  #postponed: (() => void)[] | undefined;

  constructor(
    readonly hold: SlotHold,
    lendsAtOnce: boolean,
  ) {
    if (!lendsAtOnce) this.#postponed = [];
  }

  get lends(): boolean {
    return !this.#postponed;
  }

  whenLending(task: () => void): void {
    if (this.#postponed) this.#postponed.push(task);
    else task();
  }

  startLending(): void {
    const tasks = this.#postponed ?? [];
    this.#postponed = undefined;
    for (const task of tasks) task();
  }
}

/** Adds to the count of `hold`, and takes that back when `until` is unsubscribed. */
function count(counts: Map<SlotHold, number>, hold: SlotHold, until: Subscription): number {
  const change = (by: number): number => {
    const sum = (counts.get(hold) ?? 0) + by;
    if (sum > 0) counts.set(hold, sum);
    else counts.delete(hold);
    return sum;
  };
  const sum = change(1);
  until.add(() => change(-1));
  return sum;
}

/** The jobs for which everyone in a line waits, and the handlers that wait for them in that way. */
export class WaitGroup implements Applicant {
  /** How many of its jobs have a hold. Only those can wait for anything. */
  holds = 0;
  readonly #borrowers = new List<Borrower>();
  /** These are made for the first handler that waits. Most groups never have one. */
  #waiters: Map<SlotHold, number> | undefined;
  #lenders: Map<SlotHold, number> | undefined;
  /** The lenders that last found no borrower here. The others look again when their slot is back. */
  #idleLenders: Set<SlotHold> | undefined;

  waiters(): SlotHold[] {
    return [...(this.#waiters?.keys() ?? [])].filter((hold) => hold.job ?? !this.#waiters!.delete(hold));
  }

  /** Makes a handler wait for the group's jobs, until `until` is unsubscribed. */
  addWaiter(wait: Wait, until: Subscription): void {
    const { hold } = wait;
    const waiters = (this.#waiters ??= new Map());
    const lenders = (this.#lenders ??= new Map());
    count(waiters, hold, until);
    until.add(() => waiters.has(hold) || this.#idleLenders?.delete(hold));
    wait.whenLending(() => {
      if (!until.closed && count(lenders, hold, until) === 1) hold.offerSlot(this);
    });
  }

  /** Lists a job that wants a slot, until the result is unsubscribed. `offer` must follow. */
  addBorrower(borrower: Borrower): Unsubscribable {
    return this.#borrowers.push(borrower);
  }

  offer(): void {
    const lenders = this.#idleLenders;
    this.#idleLenders = undefined;
    lenders?.forEach((lender) => lender.offerSlot(this));
  }

  borrowerFor(lender: SlotHold): Borrower | undefined {
    if (!this.#lenders?.has(lender)) return undefined;
    const borrower = this.#borrowers.first?.value;
    if (!borrower) (this.#idleLenders ??= new Set()).add(lender);
    return borrower;
  }
}
