import type { Unsubscribable } from 'rxjs';
import type { Job } from '../job.js';
import type { Applicant, Borrower, SlotHold } from './lending.js';
import type { FairSemaphore, Waiter } from './semaphore.js';

export interface Starter<T> {
  /** Its requests that are open. */
  waiting: number;
  /** Begins an attempt on a slot of `semaphore`, or on the lender's. */
  start(job: Job<T>, semaphore: FairSemaphore | undefined, lender?: SlotHold): void;
}

/** A job's wait for the first slot that comes: a shared one, a reserved one, or a lender's. */
export class SlotRequest<T> implements Waiter, Borrower, Applicant, Unsubscribable {
  private readonly shared: Unsubscribable;
  private readonly reserved: Unsubscribable | undefined;
  private readonly inGroup: Unsubscribable | undefined;

  constructor(
    private job: Job<T> | undefined,
    private readonly starter: Starter<T>,
    shared: FairSemaphore,
    reserved: FairSemaphore | undefined,
    private readonly request: (job: Job<T>) => void,
  ) {
    starter.waiting++;
    this.shared = shared.queue.push(this);
    this.reserved = reserved?.queue.push(this);
    this.inGroup = job?.group?.addBorrower(this);
  }

  /** Asks the handlers that wait for the job: its publisher, and those of the jobs in line behind it. */
  askLenders(): void {
    const { job } = this;
    const wait = job?.ticket?.wait;
    wait?.whenLending(() => wait.hold.offerSlot(this));
    job?.group?.offer();
  }

  borrowerFor(): Borrower | undefined {
    return this.job?.ticket?.wait && this;
  }

  borrow(lender: SlotHold): void {
    this.start(lender.semaphore, lender);
  }

  start(semaphore: FairSemaphore | undefined, lender?: SlotHold): void {
    const job = this.job!;
    job.stopWork();
    this.starter.start(job, semaphore, lender);
  }

  askAgain(): void {
    const job = this.job!;
    job.stopWork();
    this.request(job);
  }

  unsubscribe(): void {
    this.job = undefined;
    this.starter.waiting--;
    this.shared.unsubscribe();
    this.reserved?.unsubscribe();
    this.inGroup?.unsubscribe();
  }
}
