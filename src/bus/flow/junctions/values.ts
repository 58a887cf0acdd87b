/* A value's way through one junction: out of the operator before it, and into the one after it. */
import { isObservable } from 'rxjs';
import type { Ticket } from '../../../engine/job.js';
import { subscribing } from '../../../engine/site.js';
import { isObject } from '../../../support/check.js';
import { Notice, type Junction } from './junction.js';
import { claim, isQueueing, keep, review } from '../holding/keeping.js';
import { isStopped } from './subscribers.js';
import { joinPath } from './tree.js';
import { endCaller, untrackWork, workBegun, workEmits } from './work.js';

const LATE =
  'has an operator that gave no sign of keeping values, such as sample, skipLast or a hand-written one. ' +
  'The events that it has kept so far counted as done too early. From now on they are held';

export function next(junction: Junction, value: unknown): void {
  const { run, rehearsal } = junction;
  if (isStopped(junction.subscriber) || (rehearsal && !rehearsal.next(value))) return;
  const { ticket, relay } = run;
  run.enter();
  try {
    if (relay) {
      relay.emitted = true;
      run.relay = undefined;
      if (!junction.work) joinPath(junction);
    }
    if (junction.onPath) emit(junction, value);
    else if (junction.work) workEmits(junction, value, relay && ticket);
    else notify(new Notice(junction, 'next', value, ticket));
    const output = junction.parent;
    if (output?.keepers && !output.now && !junction.onPath) review(output);
  } finally {
    run.ticket = ticket;
    run.relay = relay;
    run.leave();
  }
}

/** Finds the events behind a value that an operator on the path emits. */
function emit(output: Junction, value: unknown): void {
  const { run, now } = output;
  const { ticket } = run;
  if (now) now.emitted = true;
  if (isBranch(output, value)) {
    // A group or a window is part of the pipe, and belongs to no event.
    const branch = output.section.branch(value as object);
    return branch && arrive(output, branch, undefined);
  }
  if (output.swallowed) noticeLate(output, value);
  if (output.keepers && !(now?.input.work && !now.input.isDuration)) return emitKept(output, value);
  if (ticket || (now?.kind === 'next' && now.input.onPath && !now.input.work)) arrive(output, value, ticket);
  else emitOwn(output, value);
}

function emitOwn(output: Junction, value: unknown): void {
  output.run.own(value, (own) => arrive(output, value, own));
}

function emitKept(output: Junction, emitted: unknown): void {
  const { run } = output;
  claim(output, emitted, (ticket, value) => {
    if (!ticket) emitOwn(output, value);
    else if (ticket.arriving) arrive(output, value, ticket);
    else run.resume(ticket, () => arrive(output, value, ticket));
  });
  if (!output.now) review(output);
}

function isBranch(output: Junction, value: unknown): boolean {
  const { mayBranch, now, section } = output;
  if (!(mayBranch || section.isOpening) || output.keepers || !isObservable(value)) return false;
  return now ? mayBranch && !now.input.work && value !== now.value : mayBranch || !output.run.ticket;
}

/** An operator that emits by itself after it has swallowed a value was keeping that, whatever it seemed. */
function noticeLate(output: Junction, value: unknown): void {
  const { run, now, swallowed } = output;
  const isTaking = now?.kind === 'next' && now.input.onPath;
  output.isLate = isTaking ? isObject(value) && swallowed!.has(value) && value !== now.value : !run.ticket;
  if (output.isLate) run.listener.warnOnce('untracked', LATE);
  output.swallowed = output.isLate ? undefined : SWALLOWED;
  if (output.isLate && isTaking && now.ticket) {
    keep(now.input, now.value, now.ticket);
    now.isDone = true;
    run.ticket = undefined;
  }
}

const SWALLOWED = /* @__PURE__ */ new WeakSet();

export function arrive(input: Junction, value: unknown, ticket: Ticket | undefined): void {
  if (input.work) return workEmits(input, value, ticket);
  if (!input.seat?.queue?.isBusy && !input.isBlocked) return take(input, value, ticket);
  if (input.parent?.isSpent) input.section.renewWhenIdle();
  if (input.isOutlet) input.section.arriveUnheard(value, ticket);
  else input.queue.push(value, ticket);
}

/** Gives a value to an operator, and sees what that does with it. */
export function take(input: Junction, value: unknown, ticket: Ticket | undefined): void {
  const { run, parent: output } = input;
  if (input.isOutlet) {
    input.section.passed();
    ticket?.met?.(input.section, true);
    return isStopped(output!.subscriber) ? undefined : arrive(output!, value, ticket);
  }
  // In a drain, each new window or group could otherwise take in a tick, and the drain would never end.
  const mayHold = input.hasHeld || (run.core.state !== 'open' && input.traits.handlesCompletion);
  if (mayHold && run.refuses(ticket)) return;
  const notice = new Notice(input, 'next', value, ticket);
  notify(notice);
  if (!output) return;
  if (ticket && !notice.emitted && !notice.spawned && !notice.isDone && !input.subscriber.closed)
    swallow(notice, output, ticket);
  if (output.keepers && !output.now) review(output);
}

/** The operator has neither emitted nor begun work. It keeps the value, or it has dropped it. */
function swallow({ input, value, setTimer }: Notice, output: Junction, ticket: Ticket): void {
  const { handlesCompletion, handlesError, cleansUp } = input.traits;
  if (input.work) {
    // `expand` queues the results of its own work too.
    if (cleansUp) keep(input.work.input, value, ticket);
  } else if (handlesError ? setTimer : handlesCompletion || output.isLate) {
    keep(input, value, ticket);
    // Once it is known how much work a queue runs at a time, the flow keeps the queue itself.
    if (isQueueing(input)) output.queued = { input, limit: output.running };
  } else if (!handlesError && !input.ownSite) {
    ticket.met?.(input.section, false);
    output.swallowed ??= isObject(value) ? new WeakSet([value]) : SWALLOWED;
  }
}

/** Has an operator handle a notification of one of its inputs. */
export function notify(notice: Notice): void {
  const { input, ticket, kind } = notice;
  const { run, parent: output, traits } = input;
  const outer = output?.now;
  const outerTicket = run.ticket;
  const isOnPath = input.onPath && kind === 'next';
  if (output) output.now = notice;
  run.ticket = ticket;
  if (isOnPath && (input.isLoose || (traits.handlesError && traits.handlesCompletion))) run.relay = notice;
  try {
    if (ticket && (kind === 'dequeue' || (isOnPath && input.mayWork && !input.work))) callAsWork(notice);
    else call(notice);
  } finally {
    run.relay = undefined;
    if (output) output.now = outer;
  }
  if (notice.spawned) workBegun(notice.spawned, notice);
  run.ticket = outerTicket;
}

function call({ input: { original, subscriber }, kind, value }: Notice): void {
  if (kind === 'next') original.next.call(subscriber, value);
  else if (kind === 'error') original.error.call(subscriber, value);
  else original.complete.call(subscriber);
}

/** The operator may call a function of the user's that begins work, which publishes as a handler does. */
function callAsWork(notice: Notice): void {
  const { input, ticket, kind } = notice;
  const { core, listener } = input.run;
  const outer = subscribing.work;
  const caller = (notice.caller = {
    job: { ticket, group: undefined },
    semaphore: undefined,
    hold: undefined,
  });
  subscribing.work = { untrack: () => notice.spawned && untrackWork(notice.spawned) };
  try {
    core.ambient.enter(kind === 'dequeue' ? listener.scopeOf(ticket) : undefined, caller, () => call(notice));
  } finally {
    subscribing.work = outer;
  }
  if (!notice.spawned) endCaller(caller);
}
