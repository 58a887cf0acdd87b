import type { ListenerReport } from '../../api-types.js';
import { duration } from '../parts/format.js';
import { reasons, type Reason } from '../parts/limits.js';

export interface Stage {
  title: string;
  setting: string;
  /** The deliveries that went no further. */
  losses: { label: string; count: number; tone: 'bad' | 'plain' }[];
  passed: number;
}

type Loss = [label: string, count: number, tone?: 'bad'];

/**
 * Where the pending deliveries are. A flow's values and its deliveries need not be one to one, so there
 * they are only known to be pending.
 */
function pendingOf({
  pending,
  waiting_for,
  running_count,
  stages,
  options,
}: ListenerReport): Partial<Record<Reason | 'window' | 'running' | 'unplaced', number>> {
  if (stages.length > 0) return { unplaced: pending };
  const notWaiting = Object.values(waiting_for).reduce((rest, count) => rest - count, pending);
  const running = options.debounce_ms === null ? notWaiting : Math.min(running_count, notWaiting);
  return { ...waiting_for, running, window: notWaiting - running };
}

/** A listener's pipeline, in order, by deliveries. What passes the last stage is what was handled. */
export function stagesOf(report: ListenerReport): Stage[] {
  const { mode, backpressure, options } = report;
  const {
    debounce_ms,
    throttle_ms,
    max_queued,
    timeout_ms,
    filtered,
    keyed,
    concurrency,
    key_concurrency,
    rate_limit,
    reserved_slots,
  } = options;
  const { failed_before_run_count: failedEarly, cancelled_in_run_count: cancelledLate } = report;
  const isFlow = report.stages.length > 0;
  const pending = pendingOf(report);
  const waiting = (reason: Reason): Loss => [`waiting for ${reasons[reason]}`, pending[reason] ?? 0];
  const stages: Stage[] = [];
  let passed = report.received;

  function add(title: string, setting: string, ...all: Loss[]): void {
    const losses = all
      .filter(([, count]) => count > 0)
      .map(([label, count, tone]) => ({ label, count, tone: tone ?? ('plain' as const) }));
    for (const { count } of losses) passed -= count;
    stages.push({ title, setting, losses, passed });
  }

  // An outcome that none of the listener's options can give is the work of an operator in its pipe.
  const byPipe: Loss[] = [];
  function unlessByPipe(isOwn: boolean, ...loss: Loss): Loss {
    if (isOwn || !isFlow) return loss;
    byPipe.push(loss);
    return ['', 0];
  }
  const hasLine = mode === 'queued' || (concurrency ?? key_concurrency) !== null;
  const dropped = unlessByPipe(
    backpressure === 'drop_newest',
    'dropped',
    report.backpressure_dropped_count,
    'bad',
  );
  const debounced = unlessByPipe(debounce_ms !== null, 'debounced', report.debounced_count);
  const throttled = unlessByPipe(throttle_ms !== null, 'throttled', report.throttled_count);
  const suppressed = unlessByPipe(mode === 'single', 'suppressed', report.suppressed_count);
  const overflowed = unlessByPipe(hasLine, 'overflowed', report.queue_dropped_count, 'bad');

  add('Received', isFlow ? 'after its filters' : filtered ? 'after where' : 'every match');
  if (isFlow) add('Operators', 'its pipe', ['failed', failedEarly, 'bad'], ...byPipe);
  else if (failedEarly > 0) add('Where and key', 'may throw', ['failed', failedEarly, 'bad']);
  add('Admit', backpressure, dropped);
  if (debounce_ms !== null)
    add('Debounce', duration(debounce_ms), debounced, ['in the window', pending.window ?? 0]);
  if (throttle_ms !== null) add('Throttle', duration(throttle_ms), throttled);
  add(
    'Mode',
    `${mode}${max_queued === null ? '' : `, line of ${max_queued}`}${keyed ? ', by key' : ''}`,
    suppressed,
    overflowed,
    waiting('queued'),
    waiting('key_concurrency'),
    waiting('concurrency'),
  );
  if (rate_limit)
    add('Rate limit', `${rate_limit.limit} per ${duration(rate_limit.per_ms)}`, waiting('rate_limit'));
  add(
    'Slot',
    reserved_slots > 0 ? `${reserved_slots} reserved, then shared` : 'waits, never drops',
    ['cancelled', report.cancelled_count - cancelledLate],
    waiting('reader'),
    ['still waiting', pending.slot ?? 0],
  );
  add(
    'Handler',
    timeout_ms === null ? 'no timeout' : `${duration(timeout_ms)} timeout`,
    ['failed', report.failed_count - failedEarly, 'bad'],
    ['timed out', report.timed_out_count, 'bad'],
    ['cancelled', cancelledLate],
    ['in a retry pause', pending.retry ?? 0],
    ['still running', pending.running ?? 0],
    ['still pending', pending.unplaced ?? 0],
  );
  return stages;
}
