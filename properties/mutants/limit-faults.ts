import { fault, type Mutant } from './plant.js';

const EXECUTOR = 'engine/executor.ts';
const GROUP = '(options.keyConcurrency ?? options.concurrency ?? rateLimit)';
const LENDS_AT_ONCE = 'caller.semaphore === semaphore && !hold.lender';

export const limitFaults: Mutant[] = [
  fault(
    'concurrency lets one too many through',
    'limits',
    EXECUTOR,
    'new Line(concurrency,',
    'new Line(concurrency + 1,',
  ),
  fault('concurrency lets only one through', 'limits', EXECUTOR, 'new Line(concurrency,', 'new Line(1,'),
  fault(
    'keyConcurrency lets one too many through',
    'limits',
    EXECUTOR,
    'afterKey, keyConcurrency)',
    'afterKey, keyConcurrency + 1)',
  ),
  fault(
    'a retry passes the rate limit',
    'limits',
    EXECUTOR,
    'if (this.#rateLine) this.#rateLine.join(job);',
    'if (this.#rateLine && job.attempts === 0) this.#rateLine.join(job);',
  ),
  {
    name: 'the rate limit counts from the request for a slot',
    suspect: 'limits',
    edits: [
      ['engine/rate-limit.ts', 'super.join(job);', 'job.joinedAt = this.#clock.now(); $&'],
      ['engine/rate-limit.ts', 'this.#clock.now() + this.#perMs', 'job.joinedAt + this.#perMs'],
      ['engine/rate-limit.ts', 'attempt.job?.lines?.pop();', 'const { job } = attempt; $&'],
    ],
  },
  fault(
    'a wait under a limit is not taken to be for the whole listener',
    'no-deadlock',
    EXECUTOR,
    GROUP,
    'false',
  ),
  fault(
    'a reserved slot that comes free is not used',
    'limits',
    'engine/slot-request.ts',
    'reserved?.queue.push(this)',
    'undefined',
  ),
  fault(
    'one reserved slot too many',
    'limits',
    EXECUTOR,
    'new FairSemaphore(reservedSlots)',
    'new FairSemaphore(reservedSlots + 1)',
  ),
  fault(
    'drop_newest drops while a reserved slot is free',
    'drop-newest',
    'engine/pipeline.ts',
    'executor.shared, executor.reserved',
    'executor.shared',
  ),
  fault('raising the slots wakes nobody', 'bounds', 'engine/semaphore.ts', 'semaphore.wake();', ''),
  fault(
    'a borrower lends for a publish that it does not await',
    'twice-the-slots',
    'bus/publishing/publisher.ts',
    LENDS_AT_ONCE,
    'caller.semaphore === semaphore',
  ),
  fault(
    'a reserved slot is lent for a publish that is not awaited',
    'twice-the-slots',
    'bus/publishing/publisher.ts',
    LENDS_AT_ONCE,
    '!hold.lender',
  ),
  fault('a borrower never lends', 'no-deadlock', 'bus/publishing/awaited.ts', 'this.onAwaited?.();', ';'),
  fault(
    'a PermanentError is retried',
    'one-outcome',
    'engine/retry.ts',
    '|| error instanceof PermanentError',
    '',
  ),
];
