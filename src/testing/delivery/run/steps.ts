import { noop } from 'rxjs';
import { aFunction, aName, check } from '../../../support/check.js';
import type { IoTurns } from '../../../support/io-turns.js';
import { messageOf } from '../../../support/message-of.js';
import { StepFailedError } from '../errors.js';
import type { Process } from '../workers/process.js';
import { RealWork, type Work } from './real-work.js';
import type { Move, Scene } from './scene.js';

export type StepFault = 'failingSteps' | 'lostReplies';

interface Request {
  /** Such as `step 'read'`. */
  readonly what: string;
  readonly work?: (() => unknown) | undefined;
  readonly isBlocked?: Work['isBlocked'];
  /** It only encloses code that may wait for real I/O. No fault hits it, and the timeline leaves it out. */
  readonly encloses?: boolean;
  /** When its process dies it rejects, where another would never end, since it has a connection to give back. */
  readonly rejectsIfKilled?: boolean;
  /** How long its turn may be put off, on the run's clock. */
  readonly withinMs?: number;
}

/** A step that has begun and not ended. */
interface Pending {
  readonly process: Process | undefined;
  readonly isInHandler: boolean;
  kill(): void;
}

const DIED = 'The process under test has died';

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
  faultOf: (hasWork: boolean) => StepFault | undefined = () => undefined;
  readonly #scene: Scene;
  readonly #pending = new Set<Pending>();
  /** Real work that goes on, though its process has died. */
  readonly #orphans = new WeakSet<Work>();

  constructor(scene: Scene) {
    this.#scene = scene;
  }

  /** What an adapter in this process uses for its real I/O. */
  turnsOf(process: Process): IoTurns {
    const begin = <T>(request: Request): Promise<T> => this.begin(process, request) as Promise<T>;
    return {
      signal: process.death,
      enclose: (what, work) => begin({ what, work, encloses: true }),
      request: (label, work, isBlocked) =>
        begin({ what: `step '${label}'`, work, isBlocked, rejectsIfKilled: true }),
    };
  }

  movesOf(process: Process): Move[] {
    return this.#scene.moves.filter(({ owner }) => (owner as Partial<Pending>).process === process);
  }

  /** The steps never end. Work that has begun goes on, as it would on a server. */
  kill(isChosen: (step: Pending) => boolean): void {
    for (const step of this.#pending) if (isChosen(step)) step.kill();
  }

  /** The name of a step whose work has hung. */
  overdue(ms: number): string | undefined {
    const work = this.realWork.overdue(ms);
    if (!work || !this.#orphans.has(work)) return work?.name;
    this.realWork.forget(work);
    return undefined;
  }

  begin(process: Process | undefined, request: Request): Promise<unknown> {
    const { what, work, isBlocked, encloses, rejectsIfKilled } = request;
    if (process?.isCutOff) return rejectsIfKilled ? Promise.reject(new Error(DIED)) : new Promise(noop);
    const { realWork } = this;
    const scene = this.#scene;
    const caller = process?.caller;
    const shown = caller ? `${caller.name}: ${what}` : what;
    const name = (process?.ledger.prefix ?? '') + shown;
    const log = (how: string): unknown => encloses ?? scene.ledger.log(`${name} ${how}`);
    const parent = realWork.current;
    // It is prepared here, so that the work runs in the async context of its caller.
    const prepared = work && prepare(work);
    let underWay: Work | undefined;

    return new Promise((resolve, reject) => {
      const leave = (): boolean => {
        if (!this.#pending.delete(step)) return false;
        if (caller) caller.steps--;
        if (parent) parent.steps--;
        return true;
      };
      const end = (result: PromiseSettledResult<unknown>, how?: string): void => {
        if (!leave()) return;
        if (parent?.steps === 0) realWork.follow(parent);
        log(how ?? (result.status === 'fulfilled' ? 'ends' : `fails (${messageOf(result.reason)})`));
        if (result.status === 'fulfilled') resolve(result.value);
        else reject(result.reason);
      };
      const move = (): void => {
        const fault = encloses || process?.state === 'starting' ? undefined : this.faultOf(!!work);
        const finish = (result: PromiseSettledResult<unknown>): void => {
          if (result.status === 'rejected' && !this.#orphans.has(underWay!))
            scene.failIfAssertion(name, result.reason);
          if (!fault || result.status === 'rejected') return end(result);
          const [how, why] =
            fault === 'lostReplies'
              ? ['is done, but its reply is lost', 'lost its reply']
              : ['fails', 'failed'];
          end(
            { status: 'rejected', reason: new StepFailedError(`${what} ${why}, as faults.${fault} asks`) },
            how,
          );
        };
        if (!prepared || fault === 'failingSteps') finish({ status: 'fulfilled', value: undefined });
        else underWay = realWork.start({ name, isBlocked }, prepared(), finish);
      };
      const step: Pending = {
        process,
        isInHandler: !!caller,
        kill: () => {
          leave();
          scene.withdraw(step);
          if (underWay) this.#orphans.add(underWay);
          if (underWay && (encloses || underWay.steps > 0)) realWork.forget(underWay);
          if (rejectsIfKilled) reject(new Error(DIED));
        },
      };
      this.#pending.add(step);
      if (caller) caller.steps++;
      if (parent) parent.steps++;
      log('begins');
      scene.offer(step, move, request.withinMs);
    });
  }
}

/** Returns the function that starts the work. */
function prepare(work: () => unknown): () => Promise<PromiseSettledResult<unknown>> {
  let go: () => void;
  const ended = Promise.allSettled([new Promise<void>((resolve) => (go = resolve)).then(() => work())]);
  return () => (go(), ended.then(([result]) => result));
}
