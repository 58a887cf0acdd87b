import { identity } from 'rxjs';
import type { Job } from '../../engine/job.js';
import type { Scope } from '../../engine/scope.js';
import { WaitGroup } from '../../engine/slots/lending.js';
import { keyedLines, Line, type QueueOptions } from '../../engine/slots/line.js';
import { step, type Step } from './step.js';

/**
 * Lets at most `width` jobs go on at a time: in all, or for each key. The rest wait in line.
 * @param perAttempt A job gives up its place when an attempt fails.
 */
export function limit<T>(
  scope: Scope<T>,
  option: 'concurrency' | 'keyConcurrency',
  width: number | undefined,
  { maxQueued, overflow }: QueueOptions,
  perAttempt?: boolean,
): Step<T> {
  if (!width) return identity;
  scope.group ??= new WaitGroup();
  return step(scope.tally(option, option), (pass) => {
    const options = { width, maxQueued, overflow, perAttempt };
    const only = option === 'concurrency' && new Line(scope, options, pass);
    const lineOf = only ? (): Line<T> => only : keyedLines(scope, options, pass);
    (scope.seats ??= []).push((job: Job<T>) => lineOf(job.key).seat(job));
    return (job) => lineOf(job.key).join(job);
  });
}
