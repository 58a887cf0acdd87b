/* Completions and errors at a junction. An error fails the events at hand, and stops there unless it is caught. */
import type { Job } from '../../../engine/job.js';
import { withTickets } from '../batch.js';
import { Notice, resend, type Junction } from './junction.js';
import { review } from '../holding/keeping.js';
import type { Cause } from '../run.js';
import { isStopped } from './subscribers.js';
import { notify } from './values.js';
import { emitItems, failWork, finishWork, stopWork } from './work.js';

export function complete(junction: Junction): void {
  const { run, rehearsal, parent } = junction;
  if (rehearsal) return rehearsal.complete?.();
  if (isStopped(junction.subscriber)) return;
  run.enter();
  try {
    if (junction.work) {
      completeWork(junction);
    } else if (junction.onPath && (junction.seat?.queue?.isBusy || mustWait(junction))) {
      junction.queue.completes = true;
    } else {
      completeInput(junction);
    }
    if (parent?.keepers && !parent.now) review(parent);
  } finally {
    run.leave();
  }
}

const mustWait = (input: Junction): boolean =>
  input.isOutlet ? input.section.awaitsSubscriber : input.isBlocked && input.flushed !== 'spent';

export function completeInput(input: Junction): void {
  // An operator that was flushed has said all that it had to.
  if (input.flushed === 'spent') input.parent!.subscriber.complete();
  else notify(new Notice(input, 'complete', undefined, input.run.ticket));
}

/** A queue goes on within this call, so work that ends at once waits its turn here and does not grow the stack. */
function completeWork(root: Junction): void {
  const output = root.parent!;
  emitItems(root);
  if (output.completed) return void output.completed.push(root);
  const completed = (output.completed = [root]);
  for (let next; (next = completed.shift());) if (!isStopped(next.subscriber)) goOnAfter(next);
  output.completed = undefined;
}

function goOnAfter(root: Junction): void {
  const { run, section } = root;
  const { input, job } = root.work!;
  finishWork(root);
  const head = root.traits.cleansUp ? input.kept?.shift() : undefined;
  if (!head) return notify(new Notice(root, 'complete', undefined, job?.ticket));
  if (head.outcome === 'cancelled' && section.running === 0) {
    // The value cannot be taken out of the operator, so the operator starts again without it.
    return section.renewWhenIdle();
  }
  const notice = new Notice(root, 'dequeue', head.value, head.outcome ? undefined : head.ticket);
  notify(notice);
  run.later(() => head.settle(notice.spawned || notice.isDone ? 'handled' : 'suppressed'));
}

export function error(junction: Junction, thrown: unknown): void {
  const { run, rehearsal } = junction;
  if (rehearsal) return rehearsal.error?.(thrown);
  if (isStopped(junction.subscriber)) return;
  const { cause } = run;
  run.enter();
  try {
    if (junction.work) workThrows(junction, thrown);
    else if (!junction.onPath) notify(new Notice(junction, 'error', thrown, run.ticket));
    else if (isCaught(junction)) passDown(junction, thrown);
    else stop(junction, thrown);
  } finally {
    run.cause = cause;
    run.leave();
  }
}

/** Whether a `catchError`, `retry` or `retryWhen` is further down. Only they handle errors and not completion. */
function isCaught(junction: Junction | undefined): boolean {
  for (let at = junction; at && !at.isLoose; at = at.parent)
    if (at.traits.handlesError && !at.traits.handlesCompletion) return true;
  return false;
}

function workThrows(root: Junction, thrown: unknown): void {
  const { run, section } = root;
  emitItems(root);
  const job = stopWork(root);
  if (job && !job.ticket) {
    finishWork(root, job);
    return completeWork(root);
  }
  if (isCaught(root.parent)) {
    if (job) job.running = false;
    notify(new Notice(root, 'error', thrown, job?.ticket));
    return finishWork(root, job);
  }
  failWork(root, job ?? run.hold(undefined, undefined, section.stage.tally('kept')), {
    outcome: 'failed',
    error: thrown,
  });
  completeWork(root);
}

function passDown(junction: Junction, thrown: unknown): void {
  const { run, now } = junction;
  const { ticket } = run;
  if (now) now.isDone = true;
  if (run.cause?.outcome !== 'failed' || run.cause.error !== thrown) {
    run.explain((run.cause = { outcome: 'failed', error: thrown, ticket }));
    if (ticket) run.caught(ticket, thrown, junction.section.stage);
  }
  notify(new Notice(junction, 'error', thrown, ticket));
}

/** Nothing will catch the error, so it ends here, just after the operator that raised it. */
function stop(output: Junction, thrown: unknown): void {
  const { run, now, section } = output;
  const hold = (value: unknown, ticket = run.ticket): Job =>
    run.hold(value, ticket, section.stage.tally('kept'));
  const failure: Cause = { outcome: 'failed', error: thrown, ticket: run.ticket };
  const isOfEvents = !!now && (now.input.onPath || !!now.input.work);

  if (now && isOfEvents && (now.kind === 'next' || now.kind === 'dequeue'))
    return operatorThrew(now, failure, hold(now.value));
  if (now && isOfEvents && now.kind === 'complete') {
    // As `last` does for an empty source. The operator has ended either way.
    const kept = now.input.kept?.jobs.filter(({ outcome }) => !outcome) ?? [];
    withTickets(
      kept.map(({ ticket }) => ticket),
      undefined,
      (all) => run.fail(hold(undefined, all), failure),
    );
    return output.subscriber.complete();
  }

  const cause = { ...failure, restarted: true };
  run.explain((run.cause = cause));
  run.fail(hold(undefined), cause);
  // What fails as soon as it is subscribed would do so without end. `mergeWith` can go on meanwhile.
  const isSide = !!now && !isOfEvents;
  section.renewAfter(
    cause,
    isSide && now.input.traits.cleansUp ? 'open' : isSide || section.isOpening ? 'blocking' : 'none',
  );
}

/**
 * Most operators can go on after their own throw. One whose `project` threw has lost count of its work, and
 * `debounce` keeps the value for which its selector threw.
 */
function operatorThrew(now: Notice, failure: Cause, job: Job): void {
  const { run, section } = now.input;
  const input = now.input.work?.input ?? now.input;
  const isProject = now.input.work
    ? now.kind === 'dequeue' || (now.input.traits.cleansUp && now.emitted)
    : input.mayWork || (input.traits.cleansUp && !input.traits.handlesError);
  now.isDone = true;
  if (now.spawned?.work?.isRunning) {
    const unborn = stopWork(now.spawned);
    if (unborn) unborn.running = false;
    finishWork(now.spawned, unborn);
  }
  // A group has no event at hand, and its events will fail as they find it dead.
  if (!now.ticket && run.killBranch?.(failure)) return job.settle('handled');
  if (isProject) section.renewWhenIdle();
  const again = (value: unknown, ticket: NonNullable<Job['ticket']>): boolean => resend(input, value, ticket);
  run.fail(
    job,
    { ...failure, restarted: section.isBroken || undefined },
    now.input.work && !isProject ? undefined : again,
  );
}
