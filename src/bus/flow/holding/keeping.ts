/* What a stock operator keeps: which events lie behind what it emits, and how long the others are held. */
import type { Hold, Job, Ticket } from '../../../engine/job.js';
import { MARK, type Marked } from '../../../engine/site.js';
import { firstDelivery } from '../../listening/delivery.js';
import { withTickets } from '../batch.js';
import type { Junction, Notice } from '../junctions/junction.js';
import { Kept, type Claim, type Order } from './kept.js';
import { isAction, rehearseCompletion } from '../junctions/subscribers.js';

/** `zip` and `observeOn` give their values out in order. */
const isInOrder = (input: Junction): boolean => input.parent!.isZip || input.traits.handlesError;

/** Its operator is `concatMap` or the like, and what it keeps now waits for the work that is running. */
export const isQueueing = ({ queues, parent }: Junction): boolean =>
  queues && parent!.hasTeardown && parent!.running > 0;

export function keep(input: Junction, value: unknown, ticket: Ticket, first?: boolean): void {
  const { run, section } = input;
  const output = input.parent!;
  const kept = (input.kept ??= new Kept(run));
  const tally = isQueueing(input) ? section.stage.tally('queue', 'queued') : section.stage.tally('kept');
  kept.add(value, ticket, tally, isInOrder(input) || output.running > 0, first);
  if (input.hasHeld !== 'busy')
    input.hasHeld = output.running + output.durations > 0 || first ? 'busy' : 'idle';
  if (!output.keepers) run.flushers.set(output, (onlyTimers) => flush(output, onlyTimers));
  (output.keepers ??= new Set()).add(input);
}

/** Calls `use` with the ticket of a value that an operator emits while it keeps something, unless all were cancelled. */
export function claim(
  output: Junction,
  value: unknown,
  use: (ticket: Ticket | undefined, value: unknown) => void,
): void {
  const { now } = output;
  const taking = now?.kind === 'next' && now.input.onPath ? now : undefined;
  let atHand = taking?.ticket;
  if (taking && !taking.input.traits.handlesCompletion && !output.isLate) {
    // As for `withLatestFrom`: what the other inputs brought was only remembered.
    for (const { kept } of output.keepers!) kept!.release(true);
    return use(atHand, value);
  }
  if (taking && atHand && !output.isZip && output.keepers!.has(taking.input)) {
    if (!taking.isDone) keep(taking.input, taking.value, atHand);
    taking.isDone = true;
    atHand = undefined;
  }
  const claims = [...output.keepers!].map((input) => input.kept!.claim(value, orderOf(input, now)));
  const { jobs, isBuffer } = claims.find((one) => one.isBuffer && one.jobs.length > 0) ?? merged(claims);
  if (jobs.length > 0 && jobs.every(({ outcome }) => outcome === 'cancelled')) return;
  const items = jobs.filter(({ outcome }) => !outcome);
  for (const job of items) job.waited = true;
  const tickets = items.map(({ ticket }) => ticket);
  const [keeper] = output.keepers!;
  // A debounce has let its latest value go.
  if (!isBuffer && items.length === 1 && keeper!.traits.cleansUp && (!now || now.input.isDuration))
    tickets[0]?.leads?.(keeper!.seat ?? keeper!, undefined);
  const emit = (ticket: Ticket | undefined, emitted: unknown): void => {
    const outer = output.leaving;
    output.leaving = items;
    use(ticket, emitted);
    output.leaving = outer;
  };
  if (!isBuffer) return withTickets([...tickets, atHand], undefined, (ticket) => emit(ticket, value));
  const values = withoutCancelled(value as unknown[], jobs);
  const resend = (item: unknown, ticket: Ticket): void => emitAgain(output, item, ticket);
  withTickets(tickets, { values, items, resend }, (ticket) => emit(ticket, values));
}

/** A value cannot be taken out of an operator, but it can be taken out of the buffer that comes of it. */
function withoutCancelled(buffer: unknown[], jobs: readonly Job[]): unknown[] {
  const isCancelled = (job: Job | undefined): boolean => job?.outcome === 'cancelled';
  const skipped = buffer.length - jobs.length;
  return jobs.some(isCancelled) ? buffer.filter((_, index) => !isCancelled(jobs[index - skipped])) : buffer;
}

const merged = (claims: Claim[]): Claim => ({ jobs: claims.flatMap(({ jobs }) => jobs) });

function orderOf(input: Junction, now: Notice | undefined): Order {
  if (isInOrder(input)) return 'oldest';
  // What `count` or `max` gives at the end may equal one of its values by chance.
  return now?.kind === 'complete' && now.input === input && !input.traits.cleansUp ? 'all' : 'any';
}

/** Gives a value to whatever comes after an operator, as if that had emitted it. */
export function emitAgain(output: Junction, value: unknown, ticket: Ticket): void {
  const at = output.seat?.junction ?? output;
  at.run.resume(ticket, () => {
    if (at.subscriber.closed) at.run.fail(at.run.hold(value, ticket, at.section.stage.tally('kept')), GONE);
    else at.arrive(value, ticket);
  });
}

const GONE = {
  outcome: 'failed',
  error: new Error('The part of the pipe that made its batch has ended'),
} as const;

/** After an operator has handled a notification: gives up what it no longer has, and holds the rest. */
export function review(output: Junction): void {
  const { keepers, run, hasEnded } = output;
  output.hasEnded = false;
  if (!keepers || output.subscriber.closed) return;
  // A drop looks like keeping, until the work or the duration that caused it has ended.
  const hasDropped = hasEnded && output.running + output.durations === 0 && !output.section.isBroken;
  let newest: Ticket | undefined;
  for (const input of keepers) {
    const kept = input.kept!;
    if (kept.hasBuffered) kept.useBefore(oldestBuffer(output), stillBuffered(input));
    kept.release(hasDropped && !input.traits.cleansUp);
    if (kept.size === 0) keepers.delete(input);
    else kept.holdAs(holdOf(input));
    newest ??= run.ticket;
  }
  if (keepers.size > 0) {
    run.onKept();
    const isAwaited = !!newest && firstDelivery(newest).publication.awaitedByOutsider;
    run.later(() => run.core.budget.enforce(isAwaited));
  } else {
    output.keepers = undefined;
    run.flushers.delete(output);
  }
}

/** When the oldest buffer that is still open began. Each has a timer, or an input that closes it. */
function oldestBuffer({ sides, now }: Junction): number {
  for (const [side, born] of sides ?? []) if (born > 0 && side !== now?.input.subscriber) return born;
  return Infinity;
}

/** `bufferCount` has no timers to tell by. On completion it would emit its open buffers, and that changes nothing. */
function stillBuffered(input: Junction): number {
  const output = input.parent!;
  let longest = 0;
  if (output.sides || !input.traits.cleansUp || input.flushed || input.subscriber.closed) return 0;
  rehearse(input, { next: (buffer) => ((longest = Math.max(longest, (buffer as unknown[]).length)), false) });
  return longest;
}

function rehearse(input: Junction, rehearsal: NonNullable<Junction['rehearsal']>): void {
  const output = input.parent!;
  output.rehearsal = rehearsal;
  input.rehearsal = { next: () => true };
  rehearseCompletion(input.subscriber);
  output.rehearsal = input.rehearsal = undefined;
}

function holdOf(input: Junction): Hold {
  const output = input.parent!;
  if (output.running > output.untracked) return 'work';
  const willBeFlushed = input.run.core.state !== 'open' && canFlush(input);
  return willBeFlushed || hasTimer(output, true) ? 'timer' : 'asleep';
}

function hasTimer({ sides }: Junction, isOwn: boolean): boolean {
  for (const side of sides?.keys() ?? []) {
    const child = (side as Marked)[MARK] as Junction | undefined;
    // A duration that has subscribed to nothing is a promise.
    if (child ? hasTimer(child, false) || (child.isDuration && !child.sides) : isOwn || isAction(side))
      return true;
  }
  return false;
}

const canFlush = (input: Junction): boolean =>
  (input.traits.handlesCompletion || input.isLoose) &&
  !input.flushed &&
  !input.subscriber.closed &&
  !isInOrder(input) &&
  input.parent!.running === 0;

/** Ends a duration now. If it turns out to be work, which `audit`'s looks like, its value is not passed on. */
export function hurry(duration: Junction): void {
  const output = duration.parent!;
  output.rehearsal = { next: () => duration.subscriber.closed && !(output.rehearsal = undefined) };
  duration.subscriber.next(0);
  output.rehearsal = undefined;
}

/** For a shutdown: makes an operator emit what it keeps. It takes no further value until it is subscribed anew. */
function flush(output: Junction, onlyTimers: boolean): void {
  const { run } = output;
  for (const input of [...(output.keepers ?? [])]) {
    if (output.durations > 0 && !input.traits.cleansUp) {
      for (const side of [...output.sides!.keys()]) {
        const child = (side as Marked)[MARK] as Junction | undefined;
        if (child?.isDuration) hurry(child);
      }
    } else if (!onlyTimers && canFlush(input) && input.kept!.jobs.some(({ outcome }) => !outcome)) {
      run.step(undefined, () => complete(input));
    }
  }
}

/** `toArray` fills one array, and would go on with it after a renewal. So what is flushed is taken out of that array. */
function emptied(value: unknown, { kept, traits }: Junction): unknown {
  const isFilled = Array.isArray(value) && value.length > 0 && value.at(-1) === kept!.jobs.at(-1)?.value;
  return isFilled && !traits.cleansUp && !Object.isFrozen(value) ? value.splice(0) : value;
}

function complete(input: Junction): void {
  const { run } = input;
  const output = input.parent!;
  const values: unknown[] = [];
  let ended: { error?: unknown } | undefined;
  rehearse(input, {
    next: (value) => (values.push(emptied(value, input)), false),
    complete: () => (ended = {}),
    error: (error) => (ended = { error }),
  });
  input.flushed = ended && (values.length > 0 || !input.isLoose) ? 'spent' : 'stuck';
  output.isSpent ||= input.flushed === 'spent';
  if (output.isSpent) for (const side of [...(output.sides?.keys() ?? [])]) side.unsubscribe();
  const outer = output.now;
  output.now = { input, kind: 'complete' } as Notice;
  for (const value of values) output.subscriber.next(value);
  output.now = outer;
  if (ended && 'error' in ended)
    for (const job of input.kept!.jobs) run.fail(job, { outcome: 'failed', error: ended.error });
  if (input.flushed === 'spent') input.kept!.release(true);
  review(output);
}
