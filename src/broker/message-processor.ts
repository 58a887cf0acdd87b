import { PermanentError } from '../engine/errors.js';
import { Chain, List } from '../support/list.js';
import { WildcardIndex } from '../bus/routing/wildcard-index.js';
import type { Changes } from './changes.js';
import type { Connector, LinkParts } from './connection/connector.js';
import { GroupStore } from './group-store.js';
import { Holds } from './holds.js';
import type { Port, WindowExit } from './port.js';
import { RetryRules } from './retry-rules.js';
import type { Session } from './connection/session.js';
import { KILLS_ITS_PROCESS, Suspects } from './receive/suspects.js';
import { TakenMessage, type MessageParts } from './taken-message.js';
import type { Consumer, IncomingMessage } from './adapter.js';

/** How long a suspect waits for the others to finish, and they for it. A handler may wait for another event. */
const ALONE_MS = 60_000;

/**
 * Begins the messages that were taken, in order, when the bus has a listener and room. A suspect runs alone:
 * when it begins, and again when a window lets it go. What other windows let go meanwhile waits.
 */
export class MessageProcessor {
  readonly #parts: MessageParts;
  readonly #suspects: Suspects;
  /** Every message that has not ended, oldest first. A Set's discarded tables would keep each from dying young. */
  readonly #open = new Chain<TakenMessage>();
  /** Those that have not begun. */
  readonly #waiting = new List<TakenMessage>();
  readonly #leavingWindows = new List<{ message: TakenMessage; exit: WindowExit }>();
  #isIsolating = false;
  #isPumping = false;
  #widen: (() => void) | undefined;
  #mustEnforce = false;

  constructor(link: LinkParts, connector: Connector, port: Port, changes: Changes, group: string) {
    const required = new WildcardIndex<string>();
    for (const pattern of link.settings.topics) required.add(pattern, pattern);
    this.#suspects = new Suspects(link);
    this.#parts = {
      ...link,
      group,
      port,
      changes,
      rules: new RetryRules(link.settings),
      store: new GroupStore(link, connector, changes, group),
      holds: new Holds(link),
      isRequired: (topic) => required.match(topic).length > 0,
      suspects: this.#suspects,
      onWindowEnded: (message, exit) => this.#keeps(message, exit),
      onHeld: () => this.#enforceSoon(),
      onEnded: (message) => {
        this.#open.remove(message);
        changes.announce();
      },
    };
  }

  /** How many more it can take now. The messages of a lost connection count for as long as their handlers run. */
  get room(): number {
    const { settings, stats, port } = this.#parts;
    if (this.#waiting.size > 0 || this.#isIsolating || !port.isListening || port.isFull) return 0;
    return settings.prefetch + Math.min(stats.held, settings.maxHeld) - stats.unacknowledged;
  }

  get isEmpty(): boolean {
    return this.#open.size === 0 && !this.#isIsolating;
  }

  /** Whether any message needs this process. One that only pauses here can go back to the broker. */
  get isWorking(): boolean {
    return (
      this.#isIsolating || this.#open.toArray().some(({ session, work }) => !session || work.isDelivering)
    );
  }

  joined(session: Session, consumer: Consumer): void {
    this.#parts.holds.countsSpan = consumer.acksInOrder === true;
    this.#widen = (): void =>
      void session.call(() => consumer.widen?.()).catch((error) => session.end(error));
    this.#suspects.use(session, consumer.suspects);
    if (!this.#isIsolating) void this.#suspects.acquit();
  }

  take(messages: IncomingMessage[], session: Session): void {
    for (const incoming of messages) {
      const message = new TakenMessage(this.#parts, incoming, session);
      this.#open.add(message);
      this.#waiting.push(message);
    }
    this.pump();
    if (this.#parts.holds.countsSpan) this.#parts.holds.enforce();
  }

  /** Gives back the chosen messages, as far as their handlers have not begun. */
  giveBack(isChosen: (message: TakenMessage) => boolean): void {
    const chosen = this.#open.toArray().filter((message) => !message.isEnded && isChosen(message));
    const leaving = new Set(chosen);
    for (const link of this.#waiting.toArray()) if (leaving.has(link.value)) link.unsubscribe();
    TakenMessage.giveBack(chosen);
    this.#parts.changes.interrupt();
  }

  pump(): void {
    const { port } = this.#parts;
    if (this.#isPumping) return;
    this.#isPumping = true;
    for (let next; !this.#isIsolating && (next = this.#leavingWindows.shift());) {
      if (this.#isSuspect(next.message)) void this.#resumeAlone(next.message, next.exit);
      else next.exit.resume();
    }
    for (let next; (next = this.#waiting.first) && !this.#isIsolating && port.isListening && !port.isFull;) {
      if (this.#isSuspect(next.value)) void this.#beginAlone(next.value);
      else this.#waiting.shift()!.begin();
    }
    this.#isPumping = false;
  }

  /** Not at once, because an operator is on the stack. */
  #enforceSoon(): void {
    if (this.#mustEnforce) return;
    this.#mustEnforce = true;
    void Promise.resolve().then(() => {
      this.#mustEnforce = false;
      this.#widen?.();
      this.#widen = undefined;
      this.#parts.holds.enforce();
    });
  }

  /** One that was acknowledged early will not come again, whatever it does. */
  #isSuspect({ message, session, isLeaving }: TakenMessage): boolean {
    return this.#suspects.includes(message) && session !== undefined && !isLeaving;
  }

  #keeps(message: TakenMessage, exit: WindowExit): boolean {
    if (!this.#isIsolating && this.#leavingWindows.size === 0 && !this.#isSuspect(message)) return false;
    this.#leavingWindows.push({ message, exit });
    void Promise.resolve().then(() => this.pump());
    return true;
  }

  /** The suspect stays first in line until it begins, so that it can still be given back. */
  #beginAlone(suspect: TakenMessage): Promise<void> {
    const { port, stats } = this.#parts;
    return this.#alone(suspect, undefined, (deaths) => {
      if (suspect.isLeaving || !port.isListening) return;
      this.#waiting.shift();
      if (!deaths) stats.suspects++;
      suspect.begin(deaths);
    });
  }

  #resumeAlone(suspect: TakenMessage, exit: WindowExit): Promise<void> {
    return this.#alone(suspect, [exit.listener, exit.count], (deaths) =>
      deaths ? exit.fail(new PermanentError(KILLS_ITS_PROCESS)) : exit.resume(),
    );
  }

  async #alone(suspect: TakenMessage, part: unknown, run: (deaths?: number) => void): Promise<void> {
    this.#isIsolating = true;
    await this.#untilQuiet(this.#open.toArray(), suspect);
    run(suspect.isLeaving ? undefined : await this.#suspects.accuse(suspect.message, part));
    await this.#untilQuiet([suspect]);
    await this.#suspects.acquit();
    this.#isIsolating = false;
    this.pump();
    this.#parts.changes.announce();
  }

  /** Waits until nothing but a window has these messages. Their batches cannot fill, so they end early. */
  #untilQuiet(messages: TakenMessage[], onBehalfOf?: TakenMessage): Promise<void> {
    return this.#parts.changes.until(() => {
      if (onBehalfOf?.isLeaving) return true;
      for (const message of messages) message.endBatches();
      return !messages.some((message) => message.work.isIn('active') || message.work.isIn('batch'));
    }, ALONE_MS);
  }
}
