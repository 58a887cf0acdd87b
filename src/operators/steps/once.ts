import { identity } from 'rxjs';
import type { Scope } from '../../engine/scope.js';
import { step, type Step } from './step.js';

/** Passes the first job on, and then calls `complete`. */
export function once<T>(scope: Scope<T>, wanted: boolean | undefined, complete: () => void): Step<T> {
  if (!wanted) return identity;
  return step(scope.tally('once'), (pass) => {
    let taken = false;
    return (job) => {
      // A value that the first one causes on its way.
      if (taken) return job.settle('cancelled');
      taken = true;
      pass(job);
      complete();
    };
  });
}
