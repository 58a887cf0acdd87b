/*
 * The whole boundary between the bus and whatever feeds it from a broker. The bus knows nothing of messages,
 * attempts or lanes: it tells a watcher what becomes of each event, and the watcher decides.
 */
import type { Outcome } from '../../engine/outcome.js';
import type { BusEvent } from '../events.js';
import type { ListenerOptions } from '../options.js';
import type { Passage } from './passage.js';

/** `Tag` is the feeder's own record of an event, such as its message. */
export interface Feed<Tag> {
  /** Those that take events, in order of registration. `joined` is not called for those that were there at first. */
  readonly listeners: ReadonlySet<FedListener>;
  /** The listeners for a topic, in fan-out order. */
  match(topic: string): FedListener[];
  /** The user has a `bus.observe` subscription (a flow's side input is one). */
  readonly isObserved: boolean;
  /** The backlog is at `maxBacklog`. */
  readonly isFull: boolean;
  /** Makes a handover. Nothing happens to it until it is given to `deliver`. */
  handover(listener: FedListener, tag: Tag, options?: HandoverOptions): Handover<Tag>;
  /** Fans the event out to these, and to observers if asked. Never refused. The watcher may be called at once. */
  deliver(event: BusEvent, handovers: readonly Handover<Tag>[], toObservers: boolean): void;
  close(): void;
}

export interface HandoverOptions {
  /** The listener took this event before, so `drop_newest`, a throttle and a full line let it pass. */
  readonly admitted?: boolean;
  /** It shares no batch or buffer with other events. */
  readonly alone?: boolean;
  /** The event's way through this flow before it was given back. */
  readonly earlier?: Passage | undefined;
}

export interface FedListener {
  readonly id: number;
  readonly name: string;
  readonly app: string | undefined;
  readonly patterns: readonly string[];
  /** The listener's options, with `mode`, `key`, `formerly` and `maxDeliveries` (the bus only checks the last two). */
  readonly options: Readonly<ListenerOptions<unknown>>;
  /** Its handler's source text. */
  readonly code: string;
  /** It has a pipe. */
  readonly isFlow: boolean;
  /** `pauseWhile` holds it. */
  readonly isPaused: boolean;
  /** Its values that wait to run: in a line, for a slot, a rate, a pause, a reader, or in the queue of a `concatMap`.
   *  Not those in windows and buffers, and not kept failures. */
  readonly waiting: number;
}

/** One event, handed to one listener. */
export interface Handover<Tag> {
  readonly listener: FedListener;
  readonly tag: Tag;
  /** All that is left of it is in a window or a buffer. */
  readonly isKept: boolean;
  /** Work is under way for it, or waits only for a slot. This looks at each of its values. */
  readonly isRunning: boolean;
  /** A handler, a `project` or a stock operator's work has begun on it. */
  readonly hasBegun: boolean;
  /** Its way through the listener's pipe, if that has one. */
  readonly passage: Passage | undefined;
  /** Gives up what waits, is kept or has failed; with 'all', also aborts what runs. It then ends as `cutOff`. */
  withdraw(what: 'waiting' | 'all'): void;
  /** Asks `mayRun` again for its values that wait for a slot. */
  suspend(): void;
  /** Asks `mayRun` again for its values that were told to wait. */
  resume(): void;
}

export interface Ended {
  /** done: handled, filtered out, or lost by the listener's own choice (restart, debounce, maxQueued, ...).
   *  failed: a Failure of it was not kept. cutOff: withdrawn, or cancelled by a removal, a shutdown or a left loop. */
  readonly verdict: 'done' | 'failed' | 'cutOff';
  /** Unset if it came to nothing at once, as under `where` or `filter`. */
  readonly outcome: Outcome | undefined;
  readonly error: unknown;
  /** It failed in a batch with other events, so the fault may be theirs. */
  readonly failedInCompany: boolean;
}

/**
 * A value that failed or timed out: in the handler (after the listener's own `retry`), in `where` or `key`, or in
 * an operator of the pipe. While it is kept it stays where it failed, with its value, and with its place in its lines,
 * so a `queued` line waits behind it. It holds no slot, and counts in the backlog. Each kept failure is counted
 * as `failed` and told to `onError`, and the next try is a new delivery in the counts.
 * Under `restart` or a debounce the bus itself ends it when a newer event of its key goes on (verdict `done`).
 */
export interface Failure<Tag> {
  /** The events behind the value: one, or those of a batch or buffer. */
  readonly handovers: readonly Handover<Tag>[];
  readonly error: unknown;
  /** How often this value has failed here, from 1. The items of a split start again from 1. */
  readonly count: number;
  /** The listener's `key` for it, if it got that far. */
  readonly key: unknown;
  /** It stands at the head of a `queued` line. */
  readonly blocksLine: boolean;
  /** False once it was retried, split, given up, replaced or withdrawn. The methods then do nothing. */
  readonly isKept: boolean;
  /** Whether the value came of a batch or buffer of several events, which `split` can take apart. */
  readonly canSplit: boolean;
  /** It will wait for some time. Until this is called, `idle` and a shutdown wait for what is done with it. */
  sleep(): void;
  /** Goes on from where it failed. None of the three may be called within `FeedWatcher.failed`. */
  retry(): void;
  /** Sends its items on singly, each as a batch of one, from just after the batch or buffer. */
  split(): void;
  /** Ends it. Its handovers end with the verdict `failed`, and its line moves on. */
  giveUp(): void;
}

/** None of these may throw. */
export interface FeedWatcher<Tag> {
  joined(listener: FedListener): void;
  /** It takes no more events. `byChoice`: unsubscribed, `once`, `take`, its `signal`. Not by choice (absent): a shutdown,
   *  an app's unload, a left loop, a pipe that completed on a caught error. Its handovers may end after this. */
  left(listener: FedListener, byChoice: boolean): void;
  /** `isFull`, `isObserved`, or some listener's `isPaused` or `waiting` may have changed. It is called often. */
  changed(): void;
  /** Its `isKept` may have changed. */
  moved(handover: Handover<Tag>): void;
  /**
   * Asked before a value asks for a slot, for each event behind it. If not, the value waits there until `resume`,
   * with its place in its lines, and with no slot and no timeout. `place` stands for the listener, or for a `gate`
   * in its pipe.
   */
  mayRun(handover: Handover<Tag>, place: object): boolean;
  /** Says whether to keep it. If not, it ends now, and its handovers end with the verdict `failed`. */
  failed(failure: Failure<Tag>): boolean;
  /** A failure that was kept is so no longer. */
  released(failure: Failure<Tag>): void;
  /** Called once for each delivered handover, when all of its values have ended. */
  ended(handover: Handover<Tag>, ended: Ended): void;
}
