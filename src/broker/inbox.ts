import type { Subscription } from 'rxjs';
import { BusClosedError } from '../bus/errors.js';
import { Changes } from './changes.js';
import type { Connector, LinkParts } from './connection/connector.js';
import { TransportError } from './errors.js';
import { MessageProcessor } from './message-processor.js';
import type { Port } from './port.js';
import type { Session } from './connection/session.js';
import type { Consumer, IncomingMessage } from './adapter.js';

/** A bus that has had no listener for this long leaves its group, so that others get what it would hoard. */
const LEAVE_AFTER_MS = 1000;

interface Membership {
  readonly session: Session;
  consumer?: Consumer;
  /** It takes no more messages. */
  isStopped: boolean;
  leaveTimer?: Subscription | undefined;
}

/** Joins the group on each new connection, and takes messages for as long as there is room for them. */
export class Inbox {
  readonly #parts: LinkParts;
  readonly #port: Port;
  readonly #connector: Connector;
  readonly #changes: Changes;
  /** Absent if there is no group. */
  readonly #processor: MessageProcessor | undefined;
  readonly #following: Subscription;
  #started: Promise<void> | undefined;
  /** Settles `start`, until the group has been joined once. */
  #answer: ((error?: Error) => void) | undefined;
  #membership: Membership | undefined;
  #stopped = false;

  constructor(parts: LinkParts, port: Port, connector: Connector) {
    const { group } = parts.settings;
    const changes = (this.#changes = new Changes(parts.scheduler));
    this.#parts = parts;
    this.#port = port;
    this.#connector = connector;
    this.#processor =
      group === undefined ? undefined : new MessageProcessor(parts, connector, port, changes, group);
    connector.changed$.subscribe(() => {
      if (this.#membership?.session.error) {
        this.#membership.leaveTimer?.unsubscribe();
        this.#membership = undefined;
        this.#processor?.giveBack(({ session }) => session !== undefined);
      }
      if (connector.lastError?.code === 'refused') this.#answer?.(connector.lastError);
      changes.announce();
    });
    this.#following = port.changed$.subscribe(() => {
      this.#watchListeners();
      changes.announce();
    });
  }

  get isStarting(): boolean {
    return this.#answer !== undefined;
  }

  /** After a rejection nothing is consumed, and it may be called again. */
  start(): Promise<void> {
    if (this.#stopped) return Promise.reject(new BusClosedError('Cannot start: it was stopped'));
    if (this.#started) return this.#started;
    const { settings, scheduler } = this.#parts;
    const { group, connectTimeoutMs } = settings;
    const started = (this.#started = new Promise((resolve, reject) => {
      const timer = scheduler.schedule(() => {
        const what =
          group === undefined ? 'the broker was not reached' : `the group '${group}' was not joined`;
        const why = `${what} in ${connectTimeoutMs} ms${this.#connector.excuse}`;
        const error = new TransportError('timeout', `Cannot start: ${why}`);
        this.#answer?.(error);
        // A join that is still under way must not take messages that nobody will read.
        this.#membership?.session.end(error);
      }, connectTimeoutMs);
      this.#answer = (error): void => {
        timer.unsubscribe();
        this.#answer = undefined;
        if (!error) return resolve();
        this.#started = undefined;
        reject(error);
        this.#changes.announce();
      };
    }));
    this.#connector.wake();
    void this.#run(() => this.#started === started && !this.#stopped);
    return started;
  }

  /** Takes no more, and gives back what has not begun. */
  stop(): void {
    if (this.#stopped) return;
    this.#stopped = true;
    this.#answer?.(new BusClosedError('Cannot start: the bus was shut down'));
    this.#stopTaking();
    this.#changes.announce();
  }

  detach(): void {
    this.#following.unsubscribe();
  }

  /** Resolves when every message has ended. */
  emptied(): Promise<void> {
    return this.#changes.until(() => this.#processor?.isEmpty ?? true);
  }

  /** One loop for all connections, so that handlers run in the async context of `start` and of no publish. */
  async #run(isWanted: () => boolean): Promise<void> {
    const connector = this.#connector;
    const canJoin = (): unknown => connector.session && (this.isStarting || this.#port.isListening);
    while (isWanted()) {
      const { session } = connector;
      if (!session || !canJoin()) await this.#changes.until(() => canJoin() || !isWanted());
      else if (!this.#processor) return this.#answer?.();
      else {
        await this.#consume(session, this.#processor).catch((error: unknown) => session.end(error));
        await this.#changes.until(() => connector.session !== session || !isWanted());
      }
    }
  }

  async #consume(session: Session, processor: MessageProcessor): Promise<void> {
    const { group, prefetch, maxHeld } = this.#parts.settings;
    const membership: Membership = (this.#membership = { session, isStopped: false });
    const recall = (messages: Iterable<IncomingMessage>): void => {
      const recalled = new Set(messages);
      processor.giveBack((taken) => taken.session !== undefined && recalled.has(taken.message));
    };
    const consumer = await session.call(() =>
      session.connection.consume(group!, prefetch + maxHeld, { initialPrefetch: prefetch, recall }),
    );
    membership.consumer = consumer;
    if (this.#stopped) return consumer.stop?.();
    processor.joined(session, consumer);
    this.#answer?.();
    this.#watchListeners();

    const isOver = (): unknown => membership.isStopped || session.error;
    const canGoOn = (): unknown => {
      processor.pump();
      return isOver() || processor.room > 0;
    };
    while (!isOver()) {
      const { room } = processor;
      if (room <= 0) await this.#changes.until(canGoOn);
      else {
        const messages = await session.call(() => consumer.receive(room));
        if (!isOver()) processor.take(messages, session);
      }
    }
  }

  #stopTaking(): void {
    const membership = this.#membership;
    if (membership && !membership.isStopped) {
      const { session, consumer } = membership;
      membership.isStopped = true;
      membership.leaveTimer?.unsubscribe();
      session.call(() => consumer?.stop?.()).catch((error: unknown) => session.end(error));
    }
    this.#processor?.giveBack(() => true);
  }

  #watchListeners(): void {
    const membership = this.#membership;
    if (!membership?.consumer || membership.isStopped) return;
    if (this.#port.isListening) {
      membership.leaveTimer?.unsubscribe();
      membership.leaveTimer = undefined;
      return;
    }
    membership.leaveTimer ??= this.#parts.scheduler.schedule(() => {
      membership.leaveTimer = undefined;
      if (this.#processor!.isWorking) return this.#watchListeners();
      this.#stopTaking();
      // A consumer lasts as long as its connection, so that is how it leaves.
      this.#connector.renew(this.emptied());
    }, LEAVE_AFTER_MS);
  }
}
