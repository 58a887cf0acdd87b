import fc from 'fast-check';
import type { Outcome } from 'headgate';
import { ensure, type Claim } from '../claim.js';
import { anySystem } from '../system/arbitraries.js';
import { anySchedule } from '../system/driver.js';
import { runSystem } from '../system/run.js';
import { blameInPipe, wasFiltered } from '../system/blame.js';
import { isLossless, keyOf, matches, verdict } from '../system/system.js';
import { nameOf, outcomeOf, receiptOf, type Delivery, type Member, type Sent } from '../system/trace.js';
import type { World } from '../system/world.js';

const isMeantFor = (event: Sent, { spec, addedAt = Infinity }: Member) =>
  !!receiptOf(event) &&
  addedAt < event.at &&
  matches(spec.pattern, event.topic) &&
  verdict(spec, event.value) !== 'rejected';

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
  return removedAt < ended || wasFiltered(event, member) || (spec.once && deliveries.some(tookItsOne));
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
  const isCutOff = !!event.aborted || removedAt < settledAt || closing?.result?.drained === false;
  if (spec.pipe) return (outcome === 'cancelled' && isCutOff) || blameInPipe(delivery).has(outcome);
  switch (outcome) {
    case 'handled':
      return ran;
    case 'failed':
      return ran || verdict(spec, event.value) === 'throws';
    case 'timedOut':
      return ran && spec.timeoutMs !== undefined;
    case 'cancelled':
      return isCutOff || (spec.mode === 'restart' && hasRival(later));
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
