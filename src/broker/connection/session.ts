import type { SchedulerLike } from 'rxjs';
import { driverError, TransportError, withoutSecrets } from '../errors.js';
import type { Connection, Transport } from '../adapter.js';

/** How long a connection may take to close in good order. */
const CLOSE_TIMEOUT_MS = 5000;

export interface SessionHooks {
  readonly scheduler: SchedulerLike;
  readonly warn: (code: string, message: string) => void;
  readonly onEnd?: (error: TransportError) => void;
}

/** The life of one connection. Whatever came through it is bound to it, so no ack can reach a later one. */
export class Session {
  /** Set once `open` has resolved. */
  connection!: Connection;
  /** Why it ended, if it has. */
  error: TransportError | undefined;
  readonly #transport: Transport;
  readonly #hooks: SessionHooks;
  readonly #abort = new AbortController();
  readonly #waiters = new Set<(error: unknown) => void>();
  #latest: { result: unknown; guarded: Promise<unknown> } | undefined;
  #closed: Promise<void> | undefined;

  constructor(transport: Transport, hooks: SessionHooks) {
    this.#transport = transport;
    this.#hooks = hooks;
  }

  async open(timeoutMs: number): Promise<void> {
    const transport = this.#transport;
    this.connection = await this.within(timeoutMs, () =>
      transport.connect({
        signal: this.#abort.signal,
        scheduler: this.#hooks.scheduler,
        lost: (error) => this.end(error),
        warn: (code, message) =>
          this.#hooks.warn(code, `${transport.name}: ${withoutSecrets(message, transport)}`),
      }),
    );
  }

  /** Calls the adapter, unless the session is over. If it ends meanwhile, the call rejects. */
  call<T>(work: () => Promise<T> | T): Promise<T> {
    if (this.error) return Promise.reject(this.error);
    let result: Promise<T> | T;
    try {
      result = work();
    } catch (error) {
      result = Promise.reject(error);
    }
    // An adapter that batches gives many calls the same promise, and they can share one guard.
    if (!this.#latest || this.#latest.result !== result)
      this.#latest = { result, guarded: this.#guard(result) };
    return this.#latest.guarded as Promise<T>;
  }

  /** A call whose result is of no use, and whose failure ends the session. */
  tell(work: () => unknown): void {
    this.call(work).catch((error: unknown) => this.end(error));
  }

  /** Drops the connection at once. */
  end(cause: unknown): void {
    if (this.error) return;
    const error = (this.error = driverError(this.#transport, cause));
    for (const fail of this.#waiters) fail(error);
    this.#abort.abort();
    this.#hooks.onEnd?.(error);
  }

  /** Lets `finish` use the connection one last time, then closes it. It never rejects. */
  close(finish?: Promise<unknown>): Promise<void> {
    return (this.#closed ??= this.#close(finish));
  }

  async #close(finish: Promise<unknown> | undefined): Promise<void> {
    if (this.connection) {
      await this.within(CLOSE_TIMEOUT_MS, async () => {
        await finish;
        if (!this.error) await this.connection.close();
      }).catch(() => {});
    }
    this.end(new TransportError('closed', `${this.#transport.name}: the connection was closed`));
  }

  #guard(result: unknown): Promise<unknown> {
    return new Promise((resolve, reject) => {
      const fail = (error: unknown): void => {
        this.#waiters.delete(fail);
        reject(driverError(this.#transport, error));
      };
      this.#waiters.add(fail);
      Promise.resolve(result).then((value) => {
        this.#waiters.delete(fail);
        resolve(value);
      }, fail);
      if (this.error) fail(this.error);
    });
  }

  /** A call whose failure or lateness ends the session. */
  async within<T>(ms: number, work: () => Promise<T>): Promise<T> {
    const timer = this.#hooks.scheduler.schedule(
      () => this.end(new TransportError('timeout', `${this.#transport.name}: no answer in ${ms} ms`)),
      ms,
    );
    try {
      return await this.call(work);
    } catch (error) {
      this.end(error);
      throw error;
    } finally {
      timer.unsubscribe();
    }
  }
}
