import fc from 'fast-check';
import type { Outcome } from 'headgate';
import { ensure, type Claim } from '../claim.js';
import { anySystem } from '../system/arbitraries.js';
import { anySchedule } from '../system/driver.js';
import { runSystem } from '../system/run.js';
import { hasMode, hasStage, isLossless, keyOf, matches, pipeCanFail, verdict } from '../system/system.js';
import { nameOf, outcomeOf, receiptOf, type Delivery, type Member, type Sent } from '../system/trace.js';
import type { World } from '../system/world.js';

const isMeantFor = (event: Sent, { spec, addedAt = Infinity }: Member) =>
  !!receiptOf(event) &&
  addedAt < event.at &&
  matches(spec.pattern, event.topic) &&
  verdict(spec, event.value) !== 'rejected';

/** A pipe can hold, merge and repeat values, so this asks only that the listener has an operator or option to blame. */
function isExplainedByPipe({ member: { spec } }: Delivery, outcome: Outcome) {
  const blamed: Record<Outcome, unknown> = {
    handled: false,
    failed: pipeCanFail(spec),
    timedOut: spec.timeoutMs && hasStage(spec, 'gate', 'mode'),
    cancelled: hasMode(spec, 'restart') || spec.once,
    backpressureDropped: spec.backpressure === 'drop_newest' && hasStage(spec, 'twice'),
    suppressed: hasMode(spec, 'single') || hasStage(spec, 'even value') || spec.once,
    queueDropped: spec.maxQueued !== undefined,
    debounced: hasStage(spec, 'debounce') || spec.debounceMs !== undefined,
    throttled: hasStage(spec, 'throttle') || spec.throttleMs !== undefined,
  };
  return !!blamed[outcome];
}

/** An event is no delivery only if a filter rejects it, or its listener had gone before it was reached. */
function isExcused(event: Sent, member: Member, { trace, deliveries }: World) {
  const { spec, removedAt = Infinity } = member;
  const began = trace.findIndex((entry) => entry.is === 'fanning out' && entry.event === event);
  const ended = trace.findIndex(({ is }, at) => at > began && (is === 'fanning out' || is === 'at rest'));
  const tookItsOne = (other: Delivery) =>
    other.member === member &&
    other.event.seq < event.seq &&
    verdict(spec, other.event.value) === 'accepted' &&
    ![undefined, 'backpressureDropped'].includes(outcomeOf(other));
  // A value that fills a batch meets a later filter at once, under the name of the batch's first.
  const filtered = hasStage(spec, 'even value') && (event.value % 2 === 1 || hasStage(spec, 'batch'));
  return removedAt < ended || filtered || (spec.once && deliveries.some(tookItsOne));
}

/** Whether something that the listener or its owner chose accounts for an outcome. */
function isExplained(delivery: Delivery, outcome: Outcome, { closing, deliveries }: World) {
  const { member, event, attempts, settledAt = Infinity } = delivery;
  const { spec, removedAt = Infinity } = member;
  const ran = attempts.length > 0;
  const sameLine = (other: Delivery) =>
    (outcome === 'queueDropped' && spec.concurrency) ||
    keyOf(spec, other.event.value) === keyOf(spec, event.value);
  const hasRival = (test: (other: Delivery) => boolean) =>
    deliveries.some((other) => other.member === member && sameLine(other) && test(other));
  const earlier = (other: Delivery) => other.event.seq < event.seq;
  const later = (other: Delivery) => other.event.seq > event.seq;
  if (spec.pipe && isExplainedByPipe(delivery, outcome)) return true;
  switch (outcome) {
    case 'handled':
      return ran;
    case 'failed':
      return ran || verdict(spec, event.value) === 'throws';
    case 'timedOut':
      return ran && spec.timeoutMs !== undefined;
    case 'cancelled':
      return (
        !!event.aborted ||
        removedAt < settledAt ||
        closing?.result?.drained === false ||
        (spec.mode === 'restart' && hasRival(later))
      );
    case 'backpressureDropped':
      return !ran && spec.backpressure === 'drop_newest';
    case 'suppressed':
      return !ran && spec.mode === 'single' && hasRival(earlier);
    case 'queueDropped':
      return !ran && spec.maxQueued !== undefined && hasRival((other) => other !== delivery);
    case 'debounced':
      return !ran && spec.debounceMs !== undefined && hasRival(later);
    case 'throttled':
      return !ran && spec.throttleMs !== undefined && hasRival(earlier);
  }
}

function everyEventArrived(world: World) {
  const cutShort = world.closing?.result?.drained === false;
  for (const event of world.events) {
    for (const member of world.members) {
      const { spec, name, removedAt } = member;
      const delivery = event.deliveries.get(member);
      const outcome = delivery && outcomeOf(delivery);
      if (!isMeantFor(event, member)) {
        ensure(
          !outcome && !delivery?.attempts.length,
          () => `${name} got #${event.seq}, which was not for it`,
        );
      } else if (!outcome) {
        ensure(isExcused(event, member, world), () => `${name} never got #${event.seq}`);
      } else {
        ensure(
          isExplained(delivery, outcome, world),
          () => `${nameOf(delivery)} is ${outcome}, for no reason`,
        );
        if (
          isLossless(spec) &&
          removedAt === undefined &&
          !cutShort &&
          !event.aborted &&
          verdict(spec, event.value) === 'accepted'
        ) {
          ensure(delivery.attempts.length > 0, () => `${nameOf(delivery)} is lossless, and never ran`);
        }
      }
    }
  }
}

/** A lossless listener runs for every accepted event that it matches. Any other loses only what it chose to. */
export const atLeastOnce: Claim = {
  name: 'at-least-once',
  runs: 3000,
  property: fc.asyncProperty(anySystem, anySchedule, async (system, schedule) => {
    await runSystem(system, schedule, { finally: everyEventArrived });
  }),
};
