import { identity, type Observable } from 'rxjs';
import { Attempt } from '../../engine/attempt.js';
import type { Job } from '../../engine/job.js';
import type { Scope } from '../../engine/scope.js';
import { List } from '../../support/list.js';
import { Sink } from '../../support/sink.js';
import { step, type Step } from './step.js';

/** Whom the step tells of what is no job's doing. */
export interface PauseWatcher {
  pauseChanged(): void;
  pauseFailed(error: unknown): void;
}

/**
 * Keeps jobs in order while the latest value of `paused$` is true. It is the last step that has a line, and
 * calls back those jobs that have gone on but not begun, so nothing starts during a pause.
 */
export function pause<T>(scope: Scope<T> & PauseWatcher, paused$: Observable<boolean> | undefined): Step<T> {
  if (!paused$) return identity;
  const tally = scope.tally('pause', 'pause');
  return step(tally, (pass, output) => {
    const waiting = new List<Job<T>>();
    let resuming = false;

    function keep(job: Job<T>, first = false): void {
      job.work = first ? waiting.insert(job) : waiting.push(job);
      scope.waits(job);
    }

    function begin(): void {
      const jobs = scope.jobs.toArray() as Job<T>[];
      const isReady = ({ at, work }: Job<T>): boolean =>
        at?.reason === 'slot' ||
        at?.reason === 'reader' ||
        (work instanceof Attempt && work.state === 'ready');
      const stopped = jobs
        .filter(isReady)
        .reverse()
        .map((job) => {
          const work = job.stopWork();
          job.enter(tally);
          keep(job, true);
          return work;
        });
      for (const job of jobs) if (!job.running && !job.outcome) scope.waits(job);
      for (const work of stopped) work?.wake?.();
    }

    function resume(): void {
      if (resuming) return;
      resuming = true;
      for (const job of scope.jobs.toArray()) if (job.held === 'work') job.holdAs(undefined);
      for (let job; !scope.paused && (job = waiting.first?.value); pass(job)) job.stopWork();
      resuming = false;
    }

    function set(paused: boolean): void {
      if (paused === scope.paused) return;
      scope.paused = paused;
      if (paused) begin();
      else resume();
      scope.pauseChanged();
    }

    const sink = new Sink<boolean>({
      next: (paused) => set(!!paused),
      error(error) {
        scope.pauseFailed(error);
        set(false);
      },
      complete() {},
    });
    output.add(sink);
    paused$.subscribe(sink);

    return (job) => (scope.paused || waiting.size > 0 ? keep(job) : pass(job));
  });
}
