import { noop } from 'rxjs';
import { aFunction, aName, check } from '../../../support/check.js';
import type { IoTurns } from '../../../support/io-turns.js';
import type { Process } from '../workers/process.js';
import { RealWork } from './real-work.js';
import type { Scene } from './scene.js';
import { deathError, StepUnderWay, type Request, type StepFault } from './step.js';

/** Reads the arguments of `step`. */
export function requestOf(first?: unknown, second?: unknown): Request {
  // `labels.map(step)` passes an index.
  const [label, work] =
    typeof first === 'function'
      ? [undefined, first]
      : [first, typeof second === 'number' ? undefined : second];
  if (label !== undefined) check('step', 'label', label, ['a non-empty string, or a function', aName[1]]);
  if (work !== undefined) check('step', 'work', work, aFunction);
  return { what: label ? `step '${label as string}'` : 'step', work: work as Request['work'] };
}

/** The steps of one run. Each offers a move, which ends it or starts its work. */
export class Steps {
  readonly realWork = new RealWork();
  /** Gives the fault, if any, of the step whose turn has come. */
  faultOf: (process: Process | undefined, hasWork: boolean) => StepFault | undefined = () => undefined;
  readonly #scene: Scene;

  constructor(scene: Scene) {
    this.#scene = scene;
  }

  /** What an adapter in this process uses for its real I/O. */
  turnsOf(process: Process): IoTurns {
    const begin = <T>(request: Request): Promise<T> => this.begin(process, request) as Promise<T>;
    return {
      get signal() {
        return process.death;
      },
      enclose: (what, work) => begin({ what, work, encloses: true }),
      request: (label, work, isBlocked) =>
        begin({ what: `step '${label}'`, work, isBlocked, rejectsIfKilled: true }),
    };
  }

  begin(process: Process | undefined, request: Request): Promise<unknown> {
    const { work, encloses, rejectsIfKilled, withinMs } = request;
    if (process?.isCutOff) return rejectsIfKilled ? Promise.reject(deathError()) : new Promise(noop);
    const step = new StepUnderWay(this.#scene, this.realWork, process, request);
    this.#scene.offer(
      step,
      () => step.takeTurn(encloses ? undefined : this.faultOf(process, !!work)),
      withinMs,
    );
    return step.result;
  }
}
