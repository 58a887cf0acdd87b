import { fault, type Mutant } from './plant.js';

const LIMIT = 'operators/steps/limit.ts';
const PACE = 'operators/steps/pace.ts';
const PAUSE = 'operators/steps/pause.ts';
const LISTENER = 'operators/steps/listener.ts';
const LENDS_AT_ONCE = 'caller.semaphore === semaphore && !hold.lender';

export const limitFaults: Mutant[] = [
  fault(
    'concurrency lets one too many through',
    'limits',
    LISTENER,
    'options.concurrency,',
    'options.concurrency + 1,',
  ),
  fault(
    'concurrency lets only one through',
    'limits',
    LISTENER,
    'options.concurrency,',
    'options.concurrency && 1,',
  ),
  fault(
    'keyConcurrency lets one too many through',
    'limits',
    LISTENER,
    'options.keyConcurrency,',
    'options.keyConcurrency + 1,',
  ),
  fault(
    'a retry passes the rate limit',
    'limits',
    PACE,
    'line.join(job);',
    'if (job.attempts) pass(job); else $&',
  ),
  fault(
    'keyRateLimit lets one too many through',
    'limits',
    PACE,
    'width: rate.limit',
    "$& + (option === 'keyRateLimit')",
  ),
  {
    name: 'the rate limit counts from the request for a slot',
    suspect: 'limits',
    edits: [
      [
        PACE,
        'keyedLines(scope, { width: rate.limit }, pass)',
        'keyedLines(scope, { width: rate.limit }, (job, line) => { job.lines.pop().spend(); pass(job); })',
      ],
    ],
  },
  fault('a pause does not stop those that wait for a slot', 'limits', PAUSE, "at?.reason === 'slot' ||", ''),
  fault('the end of a pause wakes nobody', 'limits', PAUSE, 'else resume();', ''),
  fault(
    'a wait under a limit is not taken to be for the whole listener',
    'no-deadlock',
    LIMIT,
    'scope.group ??= new WaitGroup();',
    '',
  ),
  fault(
    'a reserved slot that comes free is not used',
    'limits',
    'engine/slots/slot-request.ts',
    'reserved?.queue.push(this)',
    'undefined',
  ),
  fault(
    'one reserved slot too many',
    'limits',
    LISTENER,
    'new FairSemaphore(reservedSlots)',
    'new FairSemaphore(reservedSlots + 1)',
  ),
  fault(
    'drop_newest drops while a reserved slot is free',
    'drop-newest',
    'operators/steps/admit.ts',
    'slots.reserved?.open ||',
    '',
  ),
  fault('raising the slots wakes nobody', 'bounds', 'engine/slots/semaphore.ts', 'semaphore.wake();', ''),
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
