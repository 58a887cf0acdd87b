import fc from 'fast-check';
import { ensure, type Claim } from '../claim.js';
import { anySystem } from '../system/arbitraries.js';
import { anySchedule } from '../system/driver.js';
import { runSystem } from '../system/run.js';
import { hasStage } from '../system/system.js';
import { nameOf, outcomeOf, receiptOf, type Delivery, type Entry, type Sent } from '../system/trace.js';
import type { World } from '../system/world.js';

const sum = (counts: object) => Object.values(counts).reduce((a: number, b: number) => a + b, 0);
const hasFailed = (delivery: Delivery) => ['failed', 'timedOut'].includes(outcomeOf(delivery)!);

/** Runs at every entry, so also from inside handlers, predicates and `activity$`. */
function countsAreConserved(entry: Entry, { bus, deliveries }: World) {
  const stats = bus.stats();
  for (const { name, received, pending, outcomes } of stats.listeners) {
    ensure(pending >= 0 && received === pending + sum(outcomes), () => `The counts of ${name} do not add up`);
  }
  if (entry.is === 'answered') receiptIsTrue(entry.event);
  if (entry.is !== 'at rest') return;
  const seen: Record<string, number> = {};
  for (const { outcomes } of deliveries)
    for (const { outcome } of outcomes) seen[outcome] = (seen[outcome] ?? 0) + 1;
  ensure(
    sum(seen) === sum(stats.outcomes) &&
      Object.entries(stats.outcomes).every(([name, n]) => seen[name] === n),
    () => `stats() counts ${JSON.stringify(stats.outcomes)}, and activity$ ${JSON.stringify(seen)}`,
  );
}

/** A receipt counts only what has already happened. */
function receiptIsTrue(event: Sent) {
  for (const [outcome, count] of Object.entries(receiptOf(event)?.outcomes ?? {})) {
    const settled = [...event.deliveries.values()].filter((delivery) => outcomeOf(delivery) === outcome);
    ensure(
      outcome === 'deferred' || count <= settled.length,
      () => `#${event.seq} claims ${count} ${outcome}`,
    );
  }
}

function outcomeFitsAttempts(delivery: Delivery) {
  const { attempts, outcomes, member } = delivery;
  const { retry, kind } = member.spec;
  const last = attempts.at(-1);
  const name = nameOf(delivery);
  ensure(
    outcomes.length === 1 || (outcomes.length === 0 && !last),
    `${name} has ${outcomes.length} outcomes`,
  );
  if (!last) return;
  ensure(kind === 'stream' || last.at < delivery.settledAt!, `${name} started after it had settled`);
  // An event that became two values has the attempts of both.
  if (hasStage(member.spec, 'twice')) {
    const threw = attempts.some(
      ({ ended, endedAt }) => ended?.startsWith('threw') && endedAt! < delivery.settledAt!,
    );
    return ensure(
      outcomeOf(delivery) !== 'handled' || !threw || retry || member.spec.mode === 'restart',
      `${name} is handled, and one of its values failed`,
    );
  }
  ensure(attempts.length === outcomes[0]!.attempts, `${name} miscounts its attempts`);
  ensure(attempts.length <= (retry?.attempts ?? 1), `${name} ran too often`);
  ensure(
    attempts.every((one) => one === last || one.ended === 'threw'),
    `${name} ran again, and had not failed`,
  );
  // What a stream's body throws goes to the code around the loop.
  if (kind === 'stream') return;
  if (outcomeOf(delivery) === 'handled')
    ensure(last.ended === 'returned', `${name} is handled, and did not return`);
  if (outcomeOf(delivery) === 'failed')
    ensure(last.ended?.startsWith('threw'), `${name} is failed, and did not throw`);
}

function everythingIsAccountedFor({ bus, events, deliveries, reportedErrors }: World) {
  deliveries.forEach(outcomeFitsAttempts);
  for (const { name, pending } of bus.stats().listeners)
    ensure(pending === 0, `${name} has deliveries pending`);
  ensure(reportedErrors === deliveries.filter(hasFailed).length, 'onError did not get each failure once');
  for (const event of events) {
    const receipt = receiptOf(event);
    if (receipt?.delivery !== 'inline') continue;
    const made = [...event.deliveries.values()].filter(outcomeOf).length;
    const { failed = 0, timedOut = 0 } = receipt.outcomes;
    ensure(
      sum(receipt.outcomes) === made,
      () => `The receipt of #${event.seq} does not count its ${made} deliveries`,
    );
    ensure(
      receipt.errors.length === failed + timedOut,
      () => `The receipt of #${event.seq} miscounts its errors`,
    );
  }
}

/** Each delivery has exactly one outcome. Stats, receipts, `activity$` and `onError` agree on it. */
export const oneOutcome: Claim = {
  name: 'one-outcome',
  runs: 2000,
  property: fc.asyncProperty(anySystem, anySchedule, async (system, schedule) => {
    await runSystem(system, schedule, { watch: countsAreConserved, finally: everythingIsAccountedFor });
  }),
};
