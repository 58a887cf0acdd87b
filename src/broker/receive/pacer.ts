import type { Feed } from '../../bus/feed/types.js';
import { Alarm } from '../../support/alarm.js';
import { List } from '../../support/list.js';
import type { BrokerContext } from '../context.js';
import { SET_ASIDE } from '../wire/record.js';
import type { Changes } from './changes.js';
import { isCopiedTo, type Dispatcher } from './dispatcher.js';
import type { Isolation } from './failures/isolation.js';
import type { Membership } from './membership.js';
import type { Message, Part } from './message.js';
import type { OpenMessages } from './open-messages.js';
import type { Recipient } from './listeners/recipient.js';
import type { Recipients } from './listeners/recipients.js';
import type { Returning } from './failures/returning.js';
import type { Route, Routes } from './listeners/routes.js';

/** A listener that makes room for a whole batch of messages in this time is quicker than copying them would be. */
const PATIENCE_MS = 20;

interface Peers {
  readonly feed: Feed<Part>;
  readonly recipients: Recipients;
  readonly routes: Routes;
  readonly open: OpenMessages;
  readonly dispatcher: Dispatcher;
  readonly isolation: Isolation;
  readonly returning: Returning;
  readonly changes: Changes;
}

/**
 * Decides when each taken message begins, and how many more to take. A message whose listener has no room
 * waits, unless another listener or key would gain if it went to the lane.
 */
export class Pacer {
  readonly #context: BrokerContext;
  readonly #peers: Peers;
  readonly #fromQueue = new List<Message>();
  readonly #fromLanes = new List<Message>();
  readonly #alarm: Alarm;
  #patience: 'unused' | 'running' | 'over' = 'unused';

  constructor(context: BrokerContext, peers: Peers) {
    this.#context = context;
    this.#peers = peers;
    this.#alarm = new Alarm(context.clock, () => {
      this.#patience = 'over';
      peers.changes.announce();
    });
  }

  get isListening(): boolean {
    return this.#peers.recipients.size > 0 || this.#peers.feed.isObserved;
  }

  get wantsFromQueue(): boolean {
    return this.#fromQueue.size === 0 && this.#canBegin && this.isListening;
  }

  get wantsFromLanes(): boolean {
    return this.#fromLanes.size === 0 && this.#canBegin;
  }

  add(message: Message): void {
    (message.lane === undefined ? this.#fromQueue : this.#fromLanes).push(message);
  }

  /** The most that any listener could take from the group's queue now. */
  room(membership: Membership): number {
    const { prefetch } = this.#context.settings;
    let most = this.#peers.feed.isObserved ? prefetch : 0;
    for (const recipient of this.#peers.recipients.values()) {
      if (most >= prefetch) break;
      // Its events come through its lane, but somebody must still empty the queue.
      if (recipient.known?.ordered && membership.lanes?.follows) return prefetch;
      if (recipient.lane === 'clear') most = Math.max(most, recipient.room(membership));
    }
    return most;
  }

  /** Begins, in order, the messages that can. */
  pump(): void {
    this.#drain(this.#fromLanes);
    this.#drain(this.#fromQueue);
    if (this.#fromQueue.size > 0) return;
    this.#patience = 'unused';
    this.#alarm.clear();
  }

  get #canBegin(): boolean {
    return !this.#peers.isolation.isActive && !this.#peers.feed.isFull;
  }

  #drain(messages: List<Message>): void {
    for (let message; (message = messages.first?.value); messages.shift()) {
      if (message.state === 'taken' && !(this.#canBegin && this.#begin(message))) return;
    }
  }

  /** Returns false if the message must wait. */
  #begin(message: Message): boolean {
    const { dispatcher, routes, isolation, returning, open } = this.#peers;
    const { lane } = message;
    if (lane === undefined && !this.isListening) return false;
    if (!dispatcher.read(message)) return true;
    const route = routes.of(message);
    if (route.here.length === 0 && lane !== undefined && lane !== SET_ASIDE && !routes.isRead(lane)) {
      open.release(message);
      return true;
    }
    if (returning.has(message.event)) isolation.clear(message);
    if (lane === undefined && this.#shouldWait(message, route)) return false;
    if (route.here.length === 0 || !isolation.isSuspect(message)) {
      dispatcher.begin(message, route, false);
      return true;
    }
    isolation.beginAlone(message, (verdict) => {
      const now = routes.of(message);
      if (verdict) dispatcher.bury(message, verdict.error, verdict.attempts);
      else if (now.here.length > 0) dispatcher.begin(message, now, true);
    });
    return false;
  }

  #shouldWait(message: Message, { here, elsewhere }: Route): boolean {
    const { membership } = message;
    for (const recipient of here) {
      const hasRoom = recipient.room(membership) > 0;
      if (hasRoom && recipient.lane === 'clear' && !isCrowding(message, recipient)) continue;
      if (isCopiedTo(message, recipient.known) || this.#peers.returning.awaits(message, recipient)) continue;
      // If its events went on being copied, it would never find its lane empty.
      if (!membership.lanes || (hasRoom && recipient.lane === 'closing')) return true;
      if (elsewhere.length === 0 && this.room(membership) <= 0) return true;
      const isStuck = recipient.lane !== 'clear' || recipient.fed.isPaused || recipient.failing.size > 0;
      if (!isStuck && this.#isPatient()) return true;
    }
    return false;
  }

  /** Virtual time does not pass by itself, so there it would only stand in a test's way. */
  #isPatient(): boolean {
    const { clock } = this.#context;
    if (this.#patience === 'unused' && clock.isSystem) {
      this.#patience = 'running';
      this.#alarm.ringBy(clock.now() + PATIENCE_MS);
    }
    return this.#patience === 'running';
  }
}

const isCrowding = ({ event: { key }, membership }: Message, recipient: Recipient): boolean =>
  key !== undefined && membership.claimsKeys && recipient.isBlocked(key);
