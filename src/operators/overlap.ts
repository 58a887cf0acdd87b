import type { Job } from './job.js';
import { Line } from './line.js';
import { oneOf, wholeNumber, type Rule, type Rules } from '../support/check.js';

/** What happens to a value that arrives while another with its key is running. */
export type Mode = 'parallel' | 'single' | 'restart' | 'queued';

export interface QueueOptions {
  /** In `queued` mode, the most values that may wait behind the running one, for each key. */
  maxQueued?: number;
  /** Which value goes when the line is past `maxQueued`. The default is `drop_newest`. */
  overflow?: 'drop_newest' | 'drop_oldest';
}

export const aMode: Rule = /* @__PURE__ */ oneOf('parallel', 'single', 'restart', 'queued');

export const queueRules: Rules<QueueOptions> = {
  maxQueued: /* @__PURE__ */ wholeNumber(0),
  overflow: /* @__PURE__ */ oneOf('drop_newest', 'drop_oldest'),
};

export function checkQueueOptions(call: string, mode: Mode | undefined, options: QueueOptions): void {
  if (mode !== 'queued' && (options.maxQueued ?? options.overflow) !== undefined) {
    throw new TypeError(`${call}: maxQueued and overflow are allowed only with mode 'queued'`);
  }
}

/**
 * The mode rule. Returns the function that takes each arriving job, and that calls `pass` when the
 * job's turn comes. A job is busy from then until it settles. A key with no job has no state.
 */
export function overlap<J extends Job<unknown>>(
  mode: Mode,
  { maxQueued = Infinity, overflow }: QueueOptions,
  pass: (job: J) => void,
): (job: J, key: unknown) => void {
  if (mode === 'parallel') return pass;
  const lines = new Map<unknown, Line<J>>();

  return (job, key) => {
    let line = lines.get(key);
    if (!line) {
      lines.set(key, (line = new Line({ pass, emptied: () => lines.delete(key) })));
    } else if (mode === 'single') {
      return job.settle('suppressed');
    }

    job.place = line.join(job);
    if (mode === 'restart') {
      while (!job.outcome && line.head !== job) line.head?.settle('cancelled');
    } else if (line.head !== job) {
      if (line.jobs.size - 1 > maxQueued) {
        (overflow === 'drop_oldest' ? line.jobs.first?.next?.value : job)?.settle('queueDropped');
      }
      if (!job.outcome && line.head !== job) job.queuedIn(line);
    }
    if (line.head === job) line.passHead();
  };
}
