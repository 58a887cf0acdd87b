import { Subscription, type Observer, type TeardownLogic, type UnsubscriptionError } from 'rxjs';

/**
 * An observer that is its own subscription, which RxJS takes as it is. It exists before the source starts,
 * so it can stop a synchronous one. A teardown that throws goes to `onTeardownError`, and the rest still run.
 */
export class Sink<T> extends Subscription implements Observer<T> {
  /** The subscriber that it feeds, if it is an operator's. RxJS's subscribers have the same member. */
  destination: object | undefined;
  private stopped = false;

  constructor(
    private readonly observer: Observer<T>,
    private readonly onTeardownError: (error: unknown) => void = console.error,
  ) {
    super();
  }

  next(value: T): void {
    if (!this.stopped) this.observer.next(value);
  }

  error(error: unknown): void {
    this.stop(() => this.observer.error(error));
  }

  complete(): void {
    this.stop(() => this.observer.complete());
  }

  /** Once closed, it runs the teardown at once. */
  override add(teardown: TeardownLogic): void {
    try {
      super.add(teardown);
    } catch (error) {
      this.onTeardownError(error);
    }
  }

  override unsubscribe(): void {
    this.stopped = true;
    try {
      super.unsubscribe();
    } catch (failure) {
      for (const error of (failure as UnsubscriptionError).errors) this.onTeardownError(error);
    }
  }

  private stop(notify: () => void): void {
    if (this.stopped) return;
    this.stopped = true;
    try {
      notify();
    } finally {
      this.unsubscribe();
    }
  }
}
