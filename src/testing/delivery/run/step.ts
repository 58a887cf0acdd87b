import { messageOf } from '../../../support/message-of.js';
import { StepFailedError } from '../errors.js';
import type { Account } from '../ledger/process-ledger.js';
import type { PendingStep, Process } from '../workers/process.js';
import type { RealWork, Work } from './real-work.js';
import type { Scene } from './scene.js';

export type StepFault = 'failingSteps' | 'lostReplies';

export interface Request {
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

type Result = PromiseSettledResult<unknown>;

const FAULT_TEXTS = {
  failingSteps: { line: 'fails', error: 'failed' },
  lostReplies: { line: 'is done, but its reply is lost', error: 'lost its reply' },
};

export const deathError = (): Error => new Error('The process under test has died');

/** One step, from its call until it ends or is killed. */
export class StepUnderWay implements PendingStep {
  readonly result: Promise<unknown>;
  readonly #scene: Scene;
  readonly #realWork: RealWork;
  readonly #process: Process | undefined;
  readonly #request: Request;
  readonly #caller: Account | undefined;
  readonly #name: string;
  /** The real work that took this step, and waits for it. */
  readonly #parent: Work | undefined;
  readonly #startWork: (() => Promise<Result>) | undefined;
  #work: Work | undefined;
  /** Unset once it is over. */
  #settle: ((result: Result) => void) | undefined;

  constructor(scene: Scene, realWork: RealWork, process: Process | undefined, request: Request) {
    const caller = process?.caller;
    this.#scene = scene;
    this.#realWork = realWork;
    this.#process = process;
    this.#request = request;
    this.#caller = caller;
    this.#name = `${process?.ledger.prefix ?? ''}${caller?.name.concat(': ') ?? ''}${request.what}`;
    this.#parent = realWork.current;
    // It is prepared here, so that the work runs in the async context of its caller.
    this.#startWork = request.work && prepare(request.work);
    this.result = new Promise((resolve, reject) => {
      this.#settle = (result): void =>
        result.status === 'fulfilled' ? resolve(result.value) : reject(result.reason);
    });
    process?.steps.add(this);
    if (caller) caller.steps++;
    if (this.#parent) this.#parent.steps++;
    this.#log('begins');
  }

  get isInHandler(): boolean {
    return !!this.#caller;
  }

  takeTurn(fault: StepFault | undefined): void {
    const end = (result: Result): void => this.#end(result, fault);
    if (!this.#startWork || fault === 'failingSteps') return end({ status: 'fulfilled', value: undefined });
    this.#work = this.#realWork.start(
      { name: this.#name, isBlocked: this.#request.isBlocked },
      this.#startWork(),
      end,
    );
  }

  kill(): void {
    const { encloses, rejectsIfKilled } = this.#request;
    const work = this.#work;
    const settle = this.#leave();
    this.#scene.withdraw(this);
    if (work) work.isOrphan = true;
    // Such work waits for what has been killed with it.
    if (work && (encloses || work.steps > 0)) this.#realWork.forget(work);
    if (rejectsIfKilled) settle?.({ status: 'rejected', reason: deathError() });
  }

  #end(result: Result, fault: StepFault | undefined): void {
    const settle = this.#leave();
    if (!settle) return;
    if (this.#parent?.steps === 0) this.#realWork.follow(this.#parent);
    if (result.status === 'rejected') {
      this.#scene.failIfAssertion(this.#name, result.reason);
      this.#log(`fails (${messageOf(result.reason)})`);
      settle(result);
    } else if (fault) {
      const { line, error } = FAULT_TEXTS[fault];
      this.#log(line);
      settle({
        status: 'rejected',
        reason: new StepFailedError(`${this.#request.what} ${error}, as faults.${fault} asks`),
      });
    } else {
      this.#log('ends');
      settle(result);
    }
  }

  /** Returns the function that settles it, the first time. */
  #leave(): ((result: Result) => void) | undefined {
    const settle = this.#settle;
    if (!settle) return undefined;
    this.#settle = undefined;
    this.#process?.steps.delete(this);
    if (this.#caller) this.#caller.steps--;
    if (this.#parent) this.#parent.steps--;
    return settle;
  }

  #log(what: string): void {
    if (!this.#request.encloses) this.#scene.ledger.log(`${this.#name} ${what}`);
  }
}

/** Returns the function that starts the work. */
function prepare(work: () => unknown): () => Promise<Result> {
  let go: () => void;
  const ended = Promise.allSettled([new Promise<void>((resolve) => (go = resolve)).then(() => work())]);
  return () => (go(), ended.then(([result]) => result));
}
