/* How the tree of subscriptions grows and shrinks, and what each new member is to its operator. */
import { Subscription, type TeardownLogic, type UnsubscriptionError } from 'rxjs';
import { CANCELLED } from '../../../engine/outcome.js';
import { MARK, type Marked } from '../../../engine/site.js';
import type { Junction, Notice } from './junction.js';
import { keep, review } from '../holding/keeping.js';
import type { Cause } from '../run.js';
import { destinationOf, isAction, isSubscriber } from './subscribers.js';
import { abortWork, beginWork, finishWork, stopWork } from './work.js';

export const junctionOf = (subscriber: object): Junction | undefined => {
  const mark = (subscriber as Marked)[MARK];
  return mark?.site && (mark as Junction);
};

/** An operator adds something to its subscriber. */
export function add(output: Junction, teardown: TeardownLogic): void {
  const { subscriber, work } = output;
  if (subscriber.closed || !teardown)
    return guarded(output, () => output.original.add.call(subscriber, teardown));
  output.original.add.call(subscriber, teardown);
  if (!(teardown instanceof Subscription)) {
    // Only `zip` adds a function before it has an input.
    output.isZip ||= !output.sides && output.inputs === 0;
    output.hasTeardown = true;
  } else if (teardown.closed || teardown === subscriber) {
    return;
  } else if (work && !output.onPath) {
    // What is inside an event's work is left alone.
    work.isTimer ??= isAction(teardown) || undefined;
  } else if (!isSubscriber(teardown)) {
    addTimer(output, teardown);
  } else if (!junctionOf(teardown) && destinationOf(teardown) === subscriber) {
    addInput(output, output.adopt(teardown));
  }
}

function addTimer(output: Junction, timer: Subscription): void {
  const sides = (output.sides ??= new Map());
  if (sides.has(timer)) return;
  // The first may be the one that opens buffers, and never ends.
  sides.set(timer, output.hasHadTimer ? ++output.run.order : 0);
  output.hasHadTimer = true;
  if (output.now) output.now.setTimer = true;
  timer.add(() => {
    sides.delete(timer);
    // An operator ends its timer just before it emits, and outside any step nothing would wait for that.
    if (output.run.isInStep) changed(output);
    else if (output.keepers ?? output.onChange ?? !output.onPath)
      void Promise.resolve().then(() => changed(output));
  });
}

/** A duration is begun by an operator that keeps the value, or that has passed it on already and is not `expand`. */
const beginsWork = (output: Junction, { input, emitted }: Notice): boolean =>
  input.work ? input.traits.cleansUp || !emitted : emitted ? output.hasTeardown : !input.traits.cleansUp;

function addInput(output: Junction, child: Junction): void {
  const { now, run } = output;
  const input = now?.input;
  if (now && input && (input.onPath || input.work)) {
    output.retries ||= now.kind === 'error';
    const isForValue = now.kind === 'next' || now.kind === 'dequeue';
    const isWork = isForValue ? beginsWork(output, now) : now.kind === 'error' && input.subscriber.closed;
    if (isWork && (now.ticket ?? now.kind === 'dequeue')) return beginWork(child, now);
    child.isDuration = isForValue && !isWork;
  }
  child.isDuration ||= !!input?.isDuration;
  if (child.isDuration) output.durations++;
  (output.sides ??= new Map()).set(child.subscriber, now ? ++run.order : 0);
}

/** Events pass through this junction, and so through all that it feeds, up to any event's work. */
export function joinPath(junction: Junction): void {
  for (let at: Junction | undefined = junction; at && !at.onPath; at = at.parent) {
    at.onPath = true;
    const { parent, work, traits } = at;
    // An event's work may listen to the flow's source. It still holds its event.
    if (
      work &&
      !work.isFallback &&
      !(work.job?.ticket as { publication?: { invented: boolean } })?.publication?.invented
    )
      return;
    if (work) {
      const job = stopWork(at);
      if (job) job.running = false;
      finishWork(at, job);
      at.work = undefined;
    }
    if (!parent) return;
    parent.sides?.delete(at.subscriber);
    if (parent.sides?.size === 0 && !parent.hasHadTimer) parent.sides = undefined;
    parent.mayBranch ||= traits.handlesError && traits.handlesCompletion;
  }
}

export function unsubscribe(junction: Junction): void {
  const { run, subscriber, traits } = junction;
  if (junction.rehearsal || subscriber.closed) return;
  const close = (): void => {
    guarded(junction, () => junction.original.unsubscribe.call(subscriber));
    // That of `groupBy` stays for as long as any group has a subscriber.
    if (subscriber.closed) closed(junction);
  };
  const isTimeout = traits.cleansUp && !traits.handlesCompletion && junction.onPath;
  if (isTimeout && !run.isInStep) return run.tearDownUnexplained(close);
  run.enter();
  close();
  run.leave();
}

/** A teardown that throws changes no outcome, and the others still run. */
function guarded({ run, work }: Junction, tearDown: () => void): void {
  try {
    tearDown();
  } catch (failure) {
    const ticket = work?.job?.ticket ?? run.ticket;
    for (const error of (failure as UnsubscriptionError)?.errors ?? [failure]) run.report({ ticket }, error);
  }
}

function closed(junction: Junction): void {
  const { run, parent, work } = junction;
  if (work?.isRunning) endEarly(junction);
  // An operator whose input has ended may still emit what it keeps, as `audit`, `zip` and `observeOn` do.
  const notice = parent?.now?.input === junction ? parent.now.kind : undefined;
  const goesOn = (notice === 'complete' || notice === 'error') && !parent!.subscriber.closed;
  if (!goesOn) giveUpKept(junction);
  lingerInQueue(junction);
  for (const input of junction.keepers ?? []) {
    if (!input.subscriber.closed) continue;
    giveUpKept(input);
    lingerInQueue(input);
  }
  run.flushers.delete(junction);
  notifyChange(junction);
  if (!parent || junction.isOutlet) return;
  parent.sides?.delete(junction.subscriber);
  if (junction.isDuration) {
    parent.durations--;
    parent.hasEnded = true;
  }
  if (!junction.onPath || work) changed(parent);
}

/** The operator that this input feeds will emit none of what it keeps. */
function giveUpKept(input: Junction): void {
  const { run, parent, kept } = input;
  if (!kept) return;
  // Those that a later value has replaced are done with.
  kept.release();
  // Those that are coming out may have caused the teardown, and what becomes of them is decided further down.
  const leaving = new Set(parent?.leaving);
  const inside = kept.jobs.filter((job) => !leaving.has(job));
  // What an error has torn down goes through again, when the operator is subscribed anew.
  if (run.cause && !run.closed) {
    for (const { value, ticket, outcome } of [...inside].reverse())
      if (!outcome) input.queue.push(value, ticket, true);
  }
  if (run.cause?.outcome === 'cancelled') for (const job of inside) run.later(() => job.settle('cancelled'));
  kept.release(true);
  parent?.keepers?.delete(input);
}

function lingerInQueue(input: Junction): void {
  const queue = input.seat?.queue;
  if (!queue?.isBusy || input.isOutlet) return;
  linger(
    input,
    () => input.seat!.junction === input && queue.isBusy,
    (cause) => queue.discard(cause),
  );
}

/** Work that ends itself before its operator emits was a duration, as that of `audit` is. So its value is kept. */
function endEarly(root: Junction): void {
  const { now, subscriber } = root.parent!;
  const work = root.work!;
  const isDuration =
    now?.input === root && now.kind === 'next' && !now.emitted && !subscriber.closed && !root.run.cause;
  if (!isDuration || work.isFallback) return abortWork(root);
  const job = stopWork(root);
  root.isDuration = true;
  root.parent!.durations++;
  if (!job || job.outcome) return;
  keep(work.input, job.value, job.ticket!, true);
  job.running = false;
  finishWork(root, job);
}

/** Something has ended that an operator may have been waiting for. */
function changed(junction: Junction): void {
  let output: Junction | undefined = junction;
  while (output && !output.onPath) output = output.parent;
  if (!output) return;
  const at = output;
  at.queued?.input.seat?.queue?.wake();
  if (at.keepers) at.run.later(() => review(at));
  notifyChange(at);
}

function notifyChange(junction: Junction): void {
  const checks = junction.onChange;
  junction.onChange = undefined;
  for (const check of checks ?? []) junction.run.later(check);
}

/**
 * For what waits at a junction that has closed. After an error it may wait on, while an operator further down is
 * about to subscribe again. Otherwise `giveUp` is called.
 */
export function linger(
  junction: Junction,
  stillWaits: () => boolean,
  giveUp: (cause: Cause | undefined) => void,
): void {
  const { run } = junction;
  run.judge(function check(cause): void {
    if (!stillWaits()) return;
    let open = junction.parent;
    while (open?.subscriber.closed) open = open.parent;
    const willReturn =
      open?.section.isBroken || (open?.retries && (open.sides?.size ?? 0) + open.running > 0);
    if (open && willReturn && cause && !run.closed && !junction.section.isObsolete)
      (open.onChange ??= new Set()).add(() => check(cause));
    // Later, when it is known how far up the teardown has gone.
    else run.later(() => stillWaits() && giveUp(run.closed && cause ? CANCELLED : cause));
  });
}
