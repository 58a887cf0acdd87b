import { identity } from 'rxjs';
import type { Job } from '../../engine/job.js';
import { REPLACED } from '../../engine/outcome.js';
import type { Scope } from '../../engine/scope.js';
import { keyedLines, type Line, type QueueOptions } from '../../engine/slots/line.js';
import { oneOf, wholeNumber, type Rule, type Rules } from '../../support/check.js';
import { step, type Step } from './step.js';

/** What happens to a value that arrives while another with its key is running. */
export type Mode = 'parallel' | 'single' | 'restart' | 'queued';

export const aMode: Rule = /* @__PURE__ */ oneOf('parallel', 'single', 'restart', 'queued');

export const queueRules: Rules<QueueOptions> = {
  maxQueued: /* @__PURE__ */ wholeNumber(0),
  overflow: /* @__PURE__ */ oneOf('drop_newest', 'drop_oldest'),
};

export function checkQueueOptions(call: string, hasLine: boolean, options: QueueOptions): void {
  if (!hasLine && (options.maxQueued ?? options.overflow) !== undefined) {
    throw new TypeError(
      `${call}: maxQueued and overflow are allowed only with mode 'queued', or a listener's concurrency or keyConcurrency`,
    );
  }
}

/** Decides, for each key on its own, what happens to a job that comes while another has not ended. */
export function mode<T>(
  scope: Scope<T>,
  name: Mode | undefined,
  { maxQueued, overflow }: QueueOptions,
): Step<T> {
  if (!name || name === 'parallel') return identity;
  const tally = scope.tally('mode', name === 'queued' ? name : undefined);
  return step(tally, (pass) => {
    function replace(job: Job<T>, line: Line<T>): void {
      const earlier = line.latest;
      line.latest = job;
      if (earlier && !earlier.outcome) tally.replaced++;
      earlier?.settle('cancelled', REPLACED);
      job.ticket?.leads?.(lineOf, job.key);
      if (!job.outcome) pass(job);
    }

    // Under `restart` nobody waits. The line only keeps the key for as long as it has a job.
    const lineOf =
      name === 'restart'
        ? keyedLines(scope, { width: Infinity }, replace)
        : keyedLines(scope, { width: 1, hasHead: name === 'queued', maxQueued, overflow }, pass);
    (scope.seats ??= []).push((job) => lineOf(job.key).seat(job));

    return (job) => {
      const line = lineOf(job.key);
      if (name === 'single' && !line.open) job.settle('suppressed');
      else line.join(job);
    };
  });
}
