import { Subject, type Subscription } from 'rxjs';
import type { BrokerContext } from '../context.js';
import type { TransportError } from '../errors.js';
import { brokerBackoff } from './backoff.js';
import { Session } from './session.js';

export interface ConnectionState {
  /** `idle` is before the first publish or `start`, and after a first connection has been given up. */
  readonly status: 'idle' | 'connecting' | 'connected' | 'reconnecting' | 'closed';
  /** Why the latest connection, or attempt at one, ended. */
  readonly error?: TransportError;
}

type Context = Omit<BrokerContext, 'stats'>;

/** A connection that lasts this long resets the backoff. One that fails at once must not. */
const STABLE_MS = 5000;

/**
 * Keeps a connection up. It tries for the first one only while something waits for it, so that a process
 * with a wrong address can exit. After that it reconnects until it is closed.
 */
export class Connector {
  /** The session that is connected now. */
  session: Session | undefined;
  lastError: TransportError | undefined;
  /** Emits when `session` has changed, or an attempt has failed. */
  readonly changed$ = new Subject<void>();
  /** Called before a connection is renewed. It resolves when that connection has nothing left to confirm. */
  beforeRenewal: (() => Promise<void>) | undefined;
  readonly #context: Context;
  readonly #isNeeded: () => boolean;
  readonly #show: (state: ConnectionState) => void;
  #latest: Session | undefined;
  #timer: Subscription | undefined;
  #status: ConnectionState['status'] = 'idle';
  #connectedAt: number | undefined;
  #failures = 0;
  #isRenewing = false;

  constructor(context: Context, isNeeded: () => boolean, show: (state: ConnectionState) => void) {
    this.#context = context;
    this.#isNeeded = isNeeded;
    this.#show = show;
  }

  /** The end of a message that says why something timed out. */
  get excuse(): string {
    return this.lastError ? `. ${this.lastError.message}` : '';
  }

  wake(): void {
    if (this.#status !== 'idle') return;
    this.#failures = 0;
    this.#enter('connecting');
    this.#attempt();
  }

  async close(finish: Promise<void>): Promise<void> {
    this.#status = 'closed';
    this.#timer?.unsubscribe();
    await this.#latest?.close(finish);
    this.session = this.lastError = undefined;
    this.#enter('closed');
  }

  /** Closes the connection in good order, once `finish` has resolved, and makes another. */
  renew(finish: Promise<void>): void {
    this.#isRenewing = true;
    void this.session?.close(Promise.all([finish, this.beforeRenewal?.()]));
  }

  /** Drops the connection as a broken network would. */
  disconnect(): void {
    this.#latest?.end(new Error('the connection was cut'));
  }

  /** Drops it as a process that is killed does: nothing is flushed, and there is no other. */
  crash(): void {
    this.#status = 'closed';
    this.#timer?.unsubscribe();
    this.session = undefined;
    this.disconnect();
    this.changed$.next();
  }

  #attempt(): void {
    const { transport, settings, scheduler, report } = this.#context;
    const session = (this.#latest = new Session(transport, {
      scheduler,
      warn: (code, message) => report.unlessRepeated(code, message),
      onEnd: (error) => this.#ended(error),
    }));
    session.open(settings.connectTimeoutMs).then(
      () => {
        if (session.error || this.#status === 'closed') return;
        this.session = session;
        this.lastError = undefined;
        this.#connectedAt = scheduler.now();
        this.#enter('connected');
        this.changed$.next();
      },
      () => {},
    );
  }

  #ended(error: TransportError): void {
    if (this.#status === 'closed') return;
    if (this.#isRenewing) {
      this.#isRenewing = false;
      this.session = undefined;
      this.changed$.next();
      return this.#attempt();
    }
    const { scheduler, report } = this.#context;
    if (this.session && scheduler.now() - this.#connectedAt! >= STABLE_MS) this.#failures = 0;
    const wasConnected = this.session !== undefined;
    const isFirst = this.#connectedAt === undefined;
    this.session = undefined;
    this.lastError = error;
    this.#timer = scheduler.schedule(
      () => (isFirst && !this.#isNeeded() ? this.#enter('idle') : this.#attempt()),
      brokerBackoff(++this.#failures, this.#context.clock),
    );
    this.#enter(isFirst ? 'connecting' : 'reconnecting');
    this.changed$.next();
    if (wasConnected) report.unlessRepeated('disconnected', `Reconnecting. ${error.message}`);
    else report.unlessRepeated('unreachable', `Cannot connect. ${error.message}`);
  }

  #enter(status: ConnectionState['status']): void {
    this.#status = status;
    this.#show({ status, ...(this.lastError && { error: this.lastError }) });
  }
}
