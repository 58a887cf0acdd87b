import type { Subscription } from 'rxjs';
import { BusClosedError } from '../../bus/errors.js';
import type { ConsumerContext } from '../adapter.js';
import type { Connector } from '../connection/connector.js';
import type { Session } from '../connection/session.js';
import type { BrokerContext } from '../context.js';
import { TransportError } from '../errors.js';
import { Changes } from './changes.js';
import { membershipOf } from './membership.js';
import { Receiver } from './receiver.js';

/** A bus that has had no listener for this long leaves its group, so that others get what it would hoard. */
const LEAVE_AFTER_MS = 1000;

/** Joins the group on each new connection, from `start` until `stop`. */
export class Intake {
  readonly #context: BrokerContext;
  readonly #bus: object;
  readonly #connector: Connector;
  readonly #changes: Changes;
  /** Made at the first `start`, if there is a group. */
  #receiver: Receiver | undefined;
  #state: 'idle' | 'starting' | 'started' | 'stopped' | 'closed' = 'idle';
  #started: Promise<void> | undefined;
  /** Settles `start`. */
  #answer: ((error?: Error) => void) | undefined;
  /** The latest connection on which the group was joined, or is being. */
  #session: Session | undefined;
  #leaveTimer: Subscription | undefined;
  #isRunning = false;

  constructor(context: BrokerContext, bus: object, connector: Connector) {
    this.#context = context;
    this.#bus = bus;
    this.#connector = connector;
    this.#changes = new Changes(context.scheduler);
    connector.changed$.subscribe(() => {
      if (this.#session?.error) this.#lose();
      if (connector.lastError?.code === 'refused') this.#answer?.(connector.lastError);
      this.#changes.announce();
    });
  }

  get isStarting(): boolean {
    return this.#state === 'starting';
  }

  /** After a rejection nothing is consumed, and it may be called again. */
  start(): Promise<void> {
    if (this.#isOver) return Promise.reject(new BusClosedError('Cannot start: it was stopped'));
    if (this.#started) return this.#started;
    const { group, connectTimeoutMs } = this.#context.settings;
    const started = (this.#started = new Promise((resolve, reject) => {
      const timer = this.#context.scheduler.schedule(() => {
        const what =
          group === undefined ? 'the broker was not reached' : `the group '${group}' was not joined`;
        const error = new TransportError(
          'timeout',
          `Cannot start: ${what} in ${connectTimeoutMs} ms${this.#connector.excuse}`,
        );
        this.#answer?.(error);
        // A join that is still under way must not take messages that nobody will read.
        this.#session?.end(error);
      }, connectTimeoutMs);
      this.#answer = (error): void => {
        timer.unsubscribe();
        this.#answer = undefined;
        if (!error) return resolve();
        if (this.isStarting) this.#state = 'idle';
        this.#started = undefined;
        reject(error);
      };
    }));
    this.keepTrying();
    return started;
  }

  /** Starts for a caller who will not wait, and so tries until it succeeds or is stopped. */
  keepTrying(): void {
    const context = this.#context;
    this.#state = 'starting';
    if (context.settings.group !== undefined)
      this.#receiver ??= new Receiver(context, this.#bus, this.#changes);
    this.#connector.wake();
    if (this.#isRunning) this.#changes.announce();
    else void this.#run();
  }

  /** Takes no more, and gives back what has not begun. Where the bus lives on, its flows finish what they have taken in. */
  stop(busLivesOn = false): void {
    if (this.#state === 'closed') return;
    this.#state = 'stopped';
    this.#answer?.(new BusClosedError('Cannot start: the bus was shut down'));
    this.#leaveTimer?.unsubscribe();
    this.#receiver?.stop(busLivesOn);
  }

  /** Resolves when every message has ended. */
  emptied(): Promise<void> {
    return this.#changes.until(() => this.#receiver?.isEmpty ?? true);
  }

  /** Lets the messages that are out end, for a short while, and closes the connection. */
  async close(): Promise<void> {
    this.stop();
    await this.#connector.close(this.emptied());
    this.#state = 'closed';
    this.#receiver?.close();
    this.#changes.announce();
  }

  get #isOver(): boolean {
    return this.#state === 'stopped' || this.#state === 'closed';
  }

  /** One loop for all connections, so that handlers run in the async context of `start` and of no publish. */
  async #run(): Promise<void> {
    this.#isRunning = true;
    while (this.#state !== 'closed') {
      const changed = this.#changes.next();
      const { session } = this.#connector;
      const isWanted = this.isStarting || (this.#state === 'started' && this.#receiver?.isListening);
      try {
        if (session && session !== this.#session && isWanted)
          this.#join(session).catch((error: unknown) => session.end(error));
        this.#receiver?.step();
        this.#watchListeners();
      } catch (error) {
        session?.end(error);
      }
      await changed;
    }
  }

  async #join(session: Session): Promise<void> {
    const receiver = this.#receiver;
    const { group, prefetch } = this.#context.settings;
    if (receiver) {
      this.#session = session;
      const context: ConsumerContext = {
        recall(messages) {
          const recalled = new Set(messages);
          receiver.recall(({ incoming }) => recalled.has(incoming));
        },
        changed(state) {
          if (!session.error) session.tell(() => receiver.see(state));
        },
      };
      const consumer = await session.call(() => session.connection.consume(group!, prefetch, context));
      if (this.#isOver) return consumer.stop?.();
      if (session.error) return;
      await receiver.join(membershipOf(session, group!, consumer));
    }
    if (this.isStarting) this.#state = 'started';
    this.#answer?.();
    this.#changes.announce();
  }

  #lose(): void {
    this.#session = undefined;
    this.#leaveTimer?.unsubscribe();
    this.#leaveTimer = undefined;
    this.#receiver?.lose();
  }

  #watchListeners(): void {
    const receiver = this.#receiver;
    if (!receiver || !this.#session || this.#state !== 'started' || this.#leaveTimer?.closed) return;
    if (receiver.isListening) {
      this.#leaveTimer?.unsubscribe();
      this.#leaveTimer = undefined;
      return;
    }
    this.#leaveTimer ??= this.#context.scheduler.schedule(() => {
      this.#leaveTimer!.unsubscribe();
      if (receiver.isWorking) return void (this.#leaveTimer = undefined);
      receiver.stop();
      // A consumer lasts as long as its connection, so that is how it leaves.
      this.#connector.renew(this.emptied());
    }, LEAVE_AFTER_MS);
  }
}
