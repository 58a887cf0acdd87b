/* What an operator subscribes to for an event is that event's work, and holds it. */
import type { Job, Ticket } from '../../../engine/job.js';
import { REPLACED } from '../../../engine/outcome.js';
import { Batch, withTickets } from '../batch.js';
import { resend, type EventWork, type Junction, type Notice } from './junction.js';
import { hurry } from '../holding/keeping.js';
import type { Cause } from '../run.js';

/** With no ticket, its event was cancelled while it was queued, and whatever comes of the work is ignored. */
export function beginWork(root: Junction, notice: Notice): void {
  const { ticket } = notice;
  const { run, section } = root;
  const job = run.hold(notice.value, ticket, section.stage.tally('handler'));
  const isFallback = notice.kind === 'error' || !!notice.input.work?.isFallback;
  const input = notice.input.work?.input ?? notice.input;
  const isOnBatch = ticket instanceof Batch && !!ticket.contents && ticket.contents.values === notice.value;
  job.running = true;
  // To cancel it is to end it, so that the operator goes on with its next value. A duration is left to the later values.
  job.work = {
    unsubscribe: () => (mayBeDuration(root) && root.parent!.keepers) || root.subscriber.complete(),
  };
  root.work = {
    job,
    input,
    isFallback,
    caller: notice.caller,
    isRunning: true,
    items: isOnBatch ? [] : undefined,
  };
  root.parent!.running++;
  section.running++;
  input.hasHeld ||= 'busy';
  // `expand` has emitted by now. It queues its own results too, so its order is left to it.
  if (notice.input === input) input.queues = !notice.emitted;
  notice.spawned = root;
}

/** The call that began the work has returned. Only work that is still going on keeps anyone waiting. */
export function workBegun(root: Junction, { input, kind, ticket }: Notice): void {
  const work = root.work;
  if (!work) return;
  // To `switchMap` and to `audit`, only the latest event counts.
  if (ticket?.leads && kind === 'next' && input.onPath && input.mayWork && mayBeDuration(root))
    ticket.leads(input.seat ?? input, undefined);
  emitItems(root);
  if (!work.job) return;
  work.job.holdAs('work');
  const hurryIfDuration = (): unknown => (work.isTimer ?? root.parent!.keepers) && hurry(root);
  work.watch = root.run.watchWork(mayBeDuration(root) ? hurryIfDuration : undefined);
}

/** Until it ends, the duration of `audit` cannot be told from the work of `switchMap`. */
const mayBeDuration = ({ traits, work }: Junction): boolean =>
  traits.handlesValues && !traits.cleansUp && !work!.isFallback;

/** Takes a value of the work. It belongs to the work's events, and to any that has brought it about. */
export function workEmits(root: Junction, value: unknown, atHand: Ticket | undefined): void {
  const work = root.work!;
  const ticket = work.job?.ticket;
  if (work.job && !ticket) return;
  if (work.items) {
    const item = (ticket as Batch).contents!.items[work.items.length];
    if (item && Object.is(item.value, value)) return void work.items.push(value);
    emitItems(root);
  }
  if (atHand && atHand !== ticket) withTickets([ticket, atHand], undefined, (both) => root.take(value, both));
  else if (ticket) root.take(value, ticket);
  else root.run.own(value, (own) => root.take(value, own));
}

/** Work that only takes a batch apart, as `mergeAll` does, gives each item back to its own event. */
export function emitItems(root: Junction): void {
  const work = root.work!;
  const values = work.items;
  if (!values) return;
  work.items = undefined;
  const batch = work.job!.ticket as Batch;
  const { items } = batch.contents!;
  values.forEach((value, index) => {
    if (!root.subscriber.closed)
      root.take(value, values.length === items.length ? items[index]!.ticket : batch);
  });
}

/** The work no longer holds its event. Returns its job, which the caller must settle. */
function takeJob(work: EventWork): Job | undefined {
  const { job, caller, watch } = work;
  work.job = work.items = undefined;
  watch?.unsubscribe();
  if (job) job.work = undefined;
  if (caller) endCaller(caller);
  return job;
}

export function endCaller(caller: NonNullable<Notice['caller']>): void {
  if (!caller.job) return;
  caller.job = undefined;
  caller.hold?.vacate();
}

/** Its operator has room again. Returns the job, as `takeJob` does. */
export function stopWork(root: Junction): Job | undefined {
  const work = root.work!;
  const output = root.parent!;
  if (work.isRunning) {
    work.isRunning = false;
    output.running--;
    output.hasEnded = true;
    if (work.isUntracked) output.untracked--;
    root.section.running--;
    root.section.workEnded();
  }
  return takeJob(work);
}

/** The work has run to its end. A fallback did nothing for the event, beyond what it emitted. */
export function finishWork(root: Junction, job = stopWork(root)): void {
  if (!job) return;
  if (root.work!.isFallback) job.running = false;
  root.run.later(() => job.settle('handled'));
}

export function failWork({ run, work }: Junction, job: Job, cause: Cause): void {
  run.fail(job, cause, (value, ticket) => !work!.isFallback && resend(work!.input, value, ticket));
}

/** The work was unsubscribed before its end. */
export function abortWork(root: Junction): void {
  const job = stopWork(root);
  if (!job) return;
  // Its own value has made the handler end the listener, which cuts nothing off.
  const isEmitting = root.parent!.now?.input === root;
  root.run.judge((cause) => {
    if (cause?.outcome !== 'failed')
      return job.settle('cancelled', cause?.outcome && !isEmitting ? undefined : REPLACED);
    if (cause.ticket !== job.ticket) return failWork(root, job, cause);
    // Its own error has decided its outcome.
    job.running = false;
    job.settle('handled');
  });
}

export function untrackWork(root: Junction): void {
  const work = root.work;
  if (!work?.job) return;
  emitItems(root);
  work.isUntracked = true;
  root.parent!.untracked++;
  finishWork(root, takeJob(work));
}
