/* What a flow's values were seen to do, and so which outcomes each of its events may have. */
import type { Outcome } from 'headgate';
import { hasStage, keyOf, type StageSpec } from './system.js';
import type { Delivery, Member, Passage, Sent } from './trace.js';

const timesIn = (passages: readonly Passage[], event: Sent) =>
  passages.flatMap(({ events }) => events).filter((one) => one === event).length;

/** Whether a filter rejected a value of the event. Only then can an event that reached a pipe be no delivery. */
export const wasFiltered = (event: Sent, { passed }: Member) =>
  passed.flat().some(({ events, fate }) => fate === 'rejected' && events.includes(event));

/** Whether another value with its key came to the same place before one of the event's, or after. */
function rivalsOf(passages: readonly Passage[], event: Sent, key: (first: Sent) => unknown) {
  const rivals = { earlier: false, later: false };
  for (const [index, { events }] of passages.entries()) {
    if (!events.includes(event)) continue;
    const isRival = (other: Passage) => key(other.events[0]!) === key(events[0]!);
    rivals.earlier ||= passages.slice(0, index).some(isRival);
    rivals.later ||= passages.slice(index + 1).some(isRival);
  }
  return rivals;
}

/** The outcome that a stage gives a value which it does not pass on, if it had cause to. */
function lossAt(stage: StageSpec, { earlier, later }: ReturnType<typeof rivalsOf>): Outcome | false {
  if (stage.op === 'debounce') return later && 'debounced';
  if (stage.op === 'throttle') return earlier && 'throttled';
  if (stage.op === 'debounceTime' || stage.op === 'auditTime') return later && 'suppressed';
  if (!('mode' in stage)) return false;
  return stage.mode === 'restart' ? later && 'cancelled' : stage.mode === 'single' && earlier && 'suppressed';
}

const WORKERS: StageSpec['op'][] = ['twice', 'gate', 'mode', 'flatten', 'delay'];

/** The outcomes that what was seen of an event's values can account for. */
export function blameInPipe(delivery: Delivery) {
  const { member, event } = delivery;
  const outcomes = fatesOfValues(delivery);
  // Work can be replaced between its value and its end. If that value is then dropped, either outcome is true.
  const wasReplaced = member.spec.pipe!.some(
    (stage, index) =>
      lossAt(
        stage,
        rivalsOf(member.passed[index]!, event, ({ value }) => stage.nested && value % 2),
      ) === 'cancelled',
  );
  const wasDropped = (['debounced', 'throttled', 'suppressed'] as const).some((drop) => outcomes.has(drop));
  return outcomes.add(wasReplaced && wasDropped && 'cancelled');
}

function fatesOfValues({ member, event, attempts }: Delivery) {
  const { spec, passed } = member;
  const outcomes = new Set<Outcome | false | undefined>();
  // When `once` has its value, the pipe is unsubscribed with all that it holds.
  const wasClosed = !!spec.once && passed.at(-1)!.length > 0;
  let hasWorked = false;

  for (const [index, stage] of spec.pipe!.entries()) {
    const [before, after] = [passed[index]!, passed[index + 1]!];
    const fates = before.filter(({ events }) => events.includes(event)).map(({ fate }) => fate);
    hasWorked ||= WORKERS.includes(stage.op) && timesIn(after, event) > 0;
    if (timesIn(before, event) <= timesIn(after, event)) continue;
    const rivals = rivalsOf(before, event, ({ value }) => stage.nested && value % 2);
    const loss = fates.includes('rejected') ? 'suppressed' : lossAt(stage, rivals);
    outcomes.add(loss).add(fates.includes('threw') && 'failed');
    outcomes.add(!!spec.timeoutMs && (stage.op === 'gate' || stage.op === 'mode') && 'timedOut');
    if (wasClosed) outcomes.add('suppressed').add(WORKERS.includes(stage.op) && 'cancelled');
    // Work that ran to its end has handled its event, even if RxJS drops the result.
    outcomes.add(hasWorked && (loss === 'suppressed' || wasClosed) && 'handled');
  }
  // The timer that the first event starts in `auditTime` is taken for its work.
  if (wasClosed && hasStage(spec, ...WORKERS, 'auditTime', 'buffer')) outcomes.add('cancelled');

  const exits = passed.at(-1)!;
  if (timesIn(exits, event) === 0) return outcomes;
  const { earlier, later } = rivalsOf(exits, event, ({ value }) => keyOf(spec, value));
  const ran = attempts.length > 0;
  return outcomes
    .add(ran && 'handled')
    .add(attempts.some(({ ended }) => ended?.startsWith('threw')) && 'failed')
    .add(ran && !!spec.timeoutMs && 'timedOut')
    .add(((spec.mode === 'restart' && later) || (!!spec.once && exits.length > 1)) && 'cancelled')
    .add(spec.backpressure === 'drop_newest' && 'backpressureDropped')
    .add(((spec.mode === 'single' && earlier) || (!!spec.once && exits.length > 1)) && 'suppressed')
    .add(spec.maxQueued !== undefined && exits.length > 1 && 'queueDropped')
    .add(spec.debounceMs !== undefined && later && 'debounced')
    .add(spec.throttleMs !== undefined && earlier && 'throttled');
}
