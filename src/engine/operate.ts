import { Observable, type OperatorFunction, type Subscriber } from 'rxjs';
import { synchronous } from '../support/promise-like.js';
import { Sink } from '../support/sink.js';
import { current } from './flow-stage.js';
import { Job, Scope } from './job.js';
import { isFailure, REPLACED, type Outcome } from './outcome.js';
import type { Ticket } from './ticket.js';

/** One subscription to one of our operators. It is the only part that knows whether that is in a flow. */
export class OperatorScope<T> extends Scope<T> {
  readonly stage = current.stage;

  constructor(
    readonly output: Subscriber<unknown>,
    private readonly onDrop: ((value: T) => void) | undefined,
  ) {
    super();
    // A job with no work is being passed on, and whoever does that will settle it.
    output.add(() => this.close((job) => !job.work));
  }

  /** Makes a job of the value that is arriving. */
  take(value: T, key?: unknown): Job<T> {
    return new Job(value, key, this.stage?.takeTicket(), this);
  }

  emit(value: unknown, ticket: Ticket | undefined): void {
    if (this.stage) this.stage.carry(ticket, () => this.output.next(value));
    else this.output.next(value);
  }

  /** In a flow an error fails the deliveries at hand. Elsewhere it ends the stream. */
  fail(error: unknown, ticket: Ticket | undefined): void {
    if (this.stage) this.stage.fail(ticket, error);
    else this.output.error(error);
  }

  settled(job: Job<T>, outcome: Outcome): void {
    const { value, ticket, error } = job;
    try {
      // In a flow, releasing the job is what fails its deliveries.
      if (isFailure(outcome)) {
        if (!this.stage) this.output.error(error);
      } else if (!this.closed && outcome !== 'handled' && (outcome !== 'cancelled' || error === REPLACED))
        this.onDrop?.(value);
    } catch (hookError) {
      this.fail(hookError, ticket);
    }
    this.stage?.release(job, this.closed);
  }
}

/** In a flow a key must not be a promise, as for a listener. Elsewhere it may be anything. */
export function keyOf<T>(
  { stage }: OperatorScope<T>,
  key: ((value: T) => unknown) | undefined,
  value: T,
): unknown {
  return stage ? synchronous('key', key?.(value)) : key?.(value);
}

/** What an operator does with its source. Completion waits for its jobs, after `complete`. */
interface Behaviour<T> {
  next(value: T): void;
  complete?(): void;
}

/** An operator of ours has its name under this key, which makes it a stage of its own in a flow. */
export const STAGE_NAME = 'headgateStage';

/** Builds an operator on public RxJS. `setup` runs for each subscription, so state belongs there. */
export function operate<T, R>(
  name: string,
  onDrop: ((value: T) => void) | undefined,
  setup: (scope: OperatorScope<T>) => Behaviour<T>,
): OperatorFunction<T, R> {
  const operator: OperatorFunction<T, R> = (source) =>
    new Observable((output) => {
      const scope = new OperatorScope(output, onDrop);
      const behaviour = setup(scope);
      const sink = new Sink<T>({
        next(value) {
          try {
            if (!scope.closed) behaviour.next(value);
          } catch (error) {
            scope.fail(error, scope.stage?.ticket);
          }
        },
        error(error) {
          // A `retry` or a `catchError` after it unsubscribes the operators of other groups too.
          if (scope.stage) scope.stage.discarding({ outcome: 'failed', error }, () => output.error(error));
          else output.error(error);
        },
        complete() {
          behaviour.complete?.();
          scope.whenEmpty(() => output.complete());
        },
      });
      output.add(sink);
      source.subscribe(sink);
    });
  return Object.assign(operator, { [STAGE_NAME]: name });
}
