import type { FedListener } from '../../../bus/feed/types.js';
import type { BrokerContext } from '../../context.js';
import { idOf, type ListenerId, type Note } from '../../wire/note.js';
import type { Described, KnownListener } from '../../wire/record.js';
import type { Membership } from '../membership.js';

const NO_KEYS: ReadonlySet<string> = new Set();

export interface Backlog {
  readonly size: number;
  readonly limit: number;
}

/**
 * - `busy`: it runs, or waits to.
 * - `kept`: a window or a buffer has it.
 * - `failing`: it has failed here, and waits for a retry or is in one.
 * - `adrift`: its message was lost with its connection, and it waits for that to come back.
 * - `cutOff`: the bus has let it go unfinished, and it has yet to be stored or given back.
 * - `left`: that has been done.
 * - `done`: it was handled, lost by choice, or made a dead letter.
 */
export type PartState = 'busy' | 'kept' | 'failing' | 'adrift' | 'cutOff' | 'left' | 'done';

/** A `Part`, as far as its recipient counts it. */
interface Counted {
  state: PartState;
  readonly message: { readonly event: { readonly key?: string | undefined } };
}

/** The parts of one key that are `busy` or `failing`. */
interface KeyCount {
  busy: number;
  failing: number;
}

/**
 * A listener of this process, with the counts that say whether it can take more.
 *
 * Its load is the number of its events that run or wait to. Where the listener works key by key, only the
 * first event of each key counts, since one more of that key takes nothing from the others. The rest are
 * "stacked", and `maxHeld` limits them.
 */
export class Recipient implements Described {
  readonly app?: string;
  readonly name: string;
  readonly index: number;
  readonly patterns: readonly string[];
  readonly ordered: true | undefined;
  formerly: readonly ListenerId[] | undefined;
  /** `new` until it has lived long enough for the group to be told. `ended` and `absent` have left the bus. */
  standing: 'new' | 'announced' | 'ended' | 'absent' = 'new';
  /** Its entry in the group's list, and the hash of its namesakes here. `Routes` keeps both current. */
  known: KnownListener | undefined;
  namesakes = (): string => '';
  /** `behind`: its lane has events that newer ones must not overtake. `closing`: it has nearly caught up. */
  lane: 'clear' | 'behind' | 'closing' = 'clear';
  /** How many events have been sent to its lane for want of room, and how many of those the broker has. */
  readonly overflow = { sent: 0, stored: 0 };
  readonly failing = new Set<Counted>();
  readonly #context: BrokerContext;
  readonly #backlog: Backlog;
  readonly #keys: Map<string, KeyCount> | undefined;
  #load = 0;
  #stacked = 0;

  constructor(
    readonly fed: FedListener,
    index: number,
    context: BrokerContext,
    backlog: Backlog,
  ) {
    const { mode, key, keyRateLimit } = fed.options;
    if (fed.app) this.app = fed.app;
    this.name = fed.name;
    this.index = index;
    this.patterns = fed.patterns;
    this.ordered = mode === 'queued' || undefined;
    this.#context = context;
    this.#backlog = backlog;
    this.#keys = key && (this.ordered || keyRateLimit) ? new Map() : undefined;
  }

  get isPresent(): boolean {
    return this.standing === 'new' || this.standing === 'announced';
  }

  /** How many more events it can take now. */
  room({ lanes, claimsKeys }: Membership): number {
    const { prefetch, maxHeld } = this.#context.settings;
    if (this.fed.isPaused) return 0;
    if (!claimsKeys && this.#stacked > 0 && this.#stacked >= maxHeld) return 0;
    if (!lanes) return prefetch - this.#load - this.failing.size;
    if (this.failing.size === 0) return prefetch - this.#load;
    // In an outage many listeners fail at once, and their retries must leave room for the healthy ones.
    const isHalfFull = 2 * this.#backlog.size >= this.#backlog.limit;
    return this.failing.size >= maxHeld || isHalfFull ? 0 : prefetch - this.#load;
  }

  /** The same for a lane, from which any number of one key's events may come at once. */
  roomForLane(membership: Membership): number {
    const room = this.room(membership);
    return this.#keys ? Math.min(room, Math.max(1, this.#context.settings.maxHeld - this.#stacked)) : room;
  }

  /** Whether further events of this key should wait in the broker. */
  isBlocked(key: string): boolean {
    const count = this.#keys?.get(key);
    return count !== undefined && (count.failing > 0 || this.#isCrowded);
  }

  blockedKeys(): ReadonlySet<string> {
    if (!this.#keys || (this.failing.size === 0 && !this.#isCrowded)) return NO_KEYS;
    return new Set([...this.#keys.keys()].filter((key) => this.isBlocked(key)));
  }

  /** The line in its lane for an event with this key. */
  lineOf(key: string | undefined): string | undefined {
    return this.ordered || this.#keys ? key : undefined;
  }

  note(more: Note): Note {
    return { listener: idOf(this), namesakes: this.namesakes(), ...more };
  }

  move(part: Counted, state: PartState): void {
    this.#count(part, -1);
    part.state = state;
    this.#count(part, 1);
  }

  /** Half of `maxHeld` is left for the keys that come from its lane. */
  get #isCrowded(): boolean {
    return 2 * this.#stacked >= this.#context.settings.maxHeld;
  }

  #count(part: Counted, change: 1 | -1): void {
    const { state } = part;
    if (state === 'kept') this.#context.stats.held += change;
    if (state !== 'busy' && state !== 'failing') return;
    if (state === 'failing') this.failing[change > 0 ? 'add' : 'delete'](part);
    const { key } = part.message.event;
    if (!this.#keys || key === undefined) {
      if (state === 'busy') this.#load += change;
      return;
    }
    let count = this.#keys.get(key);
    if (!count) this.#keys.set(key, (count = { busy: 0, failing: 0 }));
    this.#weigh(count, -1);
    count[state] += change;
    this.#weigh(count, 1);
    if (count.busy + count.failing === 0) this.#keys.delete(key);
  }

  #weigh({ busy, failing }: KeyCount, sign: 1 | -1): void {
    const load = busy > 0 && failing === 0 ? 1 : 0;
    this.#load += sign * load;
    this.#stacked += sign * (busy - load);
  }
}
