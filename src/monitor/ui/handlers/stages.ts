import type { FlowStage, ListenerReport, OutcomeName } from '../../api-types.js';
import { count, duration } from '../parts/format.js';
import { rateText, retryText } from '../parts/limits.js';

/** Values that came to a band of the funnel and have not gone on. */
export interface Remainder {
  count: number;
  label: string;
  kind: 'lost' | 'left out' | 'there';
}

/** One band of the funnel. Each of its figures is one that the bus counted. */
export interface Band {
  title: string;
  setting: string;
  /** Names the place within a sentence, such as `gate (stage 2)`. */
  place: string;
  counts: FlowStage;
  remainders: Remainder[];
}

const outcomes: Record<OutcomeName, [label: string, kind: Remainder['kind']]> = {
  handled: ['handled', 'left out'],
  backpressure_dropped: ['dropped', 'lost'],
  queue_dropped: ['overflowed', 'lost'],
  failed: ['failed', 'lost'],
  timed_out: ['timed out', 'lost'],
  cancelled: ['cancelled', 'left out'],
  suppressed: ['suppressed', 'left out'],
  debounced: ['debounced', 'left out'],
  throttled: ['throttled', 'left out'],
};

function remaindersOf({ filtered, lost, waiting, running }: FlowStage): Remainder[] {
  const all: Remainder[] = [
    { count: filtered, label: 'filtered out', kind: 'left out' },
    ...Object.entries(outcomes).map(([name, [label, kind]]) => ({
      count: lost[name as OutcomeName] ?? 0,
      label,
      kind,
    })),
    { count: waiting, label: 'waiting', kind: 'there' },
    { count: running, label: 'running', kind: 'there' },
  ];
  return all.filter((remainder) => remainder.count > 0);
}

/** A step's title, and how it was set. An option is spelt as it is typed. */
function describeStep(name: string, { mode, options }: ListenerReport): [title: string, setting: string] {
  const { keyed, max_queued: maxQueued, reserved_slots: reserved, timeout_ms: timeoutMs } = options;
  const line = maxQueued === null ? '' : `, line of ${count(maxQueued)}`;
  const byKey = keyed ? ', by key' : '';
  switch (name) {
    case 'where':
      return [name, keyed ? 'and key' : 'its filter'];
    case 'key':
      return [name, 'may throw'];
    case 'backpressure':
      return [name, 'drop_newest'];
    case 'once':
      return [name, 'only the first'];
    case 'debounce':
      return ['debounceMs', duration(options.debounce_ms!) + byKey];
    case 'throttle':
      return ['throttleMs', duration(options.throttle_ms!) + byKey];
    case 'mode':
      return [name, mode + (mode === 'queued' ? line : '') + byKey];
    case 'keyConcurrency':
      return [name, `${count(options.key_concurrency!)} at a time${line}`];
    case 'concurrency':
      return [name, `${count(options.concurrency!)} at a time${line}`];
    case 'keyRateLimit':
      return [name, rateText(options.key_rate_limit!)];
    case 'rateLimit':
      return [name, rateText(options.rate_limit!)];
    case 'pause':
      return ['pauseWhile', 'holds no slot'];
    case 'reader':
      return ['Reader', "its stream's loop"];
    case 'slot':
      return ['Slot', reserved > 0 ? `${count(reserved)} reserved, then shared` : 'waits, never drops'];
    case 'handler':
      return ['Handler', timeoutMs === null ? 'no timeout' : `${duration(timeoutMs)} timeout`];
    case 'retry':
      return ['Retry', options.retry ? retryText(options.retry) : 'by the broker'];
    default:
      return [name, ''];
  }
}

export function pipeBands({ stages }: ListenerReport): Band[] {
  return stages.map((counts, index) => {
    const isStock = counts.name === 'rxjs';
    const title = isStock ? 'RxJS' : counts.name;
    const stage = `stage ${index + 1}`;
    return {
      title,
      setting: isStock ? `${stage}, stock operators` : stage,
      place: `${title} (${stage})`,
      counts,
      remainders: remaindersOf(counts),
    };
  });
}

export function stepBands(report: ListenerReport): Band[] {
  return report.steps.map((counts) => {
    const [title, setting] = describeStep(counts.name, report);
    return { title, setting, place: title, counts, remainders: remaindersOf(counts) };
  });
}
