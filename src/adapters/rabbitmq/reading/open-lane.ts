import type { IncomingMessage } from '../../../broker/adapter.js';
import { laneSource, type Source } from '../topology.js';
import type { Keeper } from './keeper.js';
import type { Membership } from './membership.js';
import type { Reader } from './reader.js';

/** A lane that this member has opened, and the reader that suits it for now. */
export class OpenLane {
  readonly #name: string;
  readonly #source: Source;
  readonly #member: Membership;
  readonly #keeper: Keeper;
  readonly #prefetch: number;
  readonly #ready: () => void;
  /** It has none while it leaves the lane to the other members. */
  #reader: Reader | undefined;
  #wasOrdered = false;
  #wasListed = false;

  constructor(name: string, member: Membership, keeper: Keeper, prefetch: number, ready: () => void) {
    this.#name = name;
    this.#source = laneSource(name);
    this.#member = member;
    this.#keeper = keeper;
    this.#prefetch = prefetch;
    this.#ready = ready;
    this.#begin();
  }

  async take(max: number): Promise<IncomingMessage[]> {
    const reader = this.#reader ?? this.#begin();
    // A listener goes back to the group's queue once its lane seems empty, so that must be so.
    if (!this.#wasOrdered) await reader.fill(max);
    return reader.take(max);
  }

  /** Call it when the state has changed. */
  review(): void {
    const wasRemoved = this.#wasListed && !this.#isListed;
    this.#wasListed = this.#isListed;
    if (!this.#reader || (!wasRemoved && this.#wasOrdered === this.#isOrdered)) return;
    if (wasRemoved) void this.#reader.abandon();
    else this.#reader.close();
    this.#read();
  }

  close(): void {
    if (!this.#reader) return;
    this.#reader.close();
    this.#reader = undefined;
    void this.#member.strike('reads', this.#source);
    this.#keeper.review();
  }

  get #isOrdered(): boolean {
    return this.#member.log.state.record?.ordered.includes(this.#name) ?? false;
  }

  get #isListed(): boolean {
    return this.#source in this.#member.log.state.sources;
  }

  #begin(): Reader {
    void this.#member.enter('reads', this.#source);
    this.#keeper.review();
    return this.#read();
  }

  #read(): Reader {
    const source = this.#source;
    [this.#wasOrdered, this.#wasListed] = [this.#isOrdered, this.#isListed];
    return (this.#reader = this.#member.read({
      source,
      mode: this.#wasOrdered ? 'inOrder' : 'shared',
      prefetch: this.#prefetch,
      ready: this.#ready,
      mayBegin: () => !this.#keeper.isKept(source),
      // Its listener is paused here, and may not be elsewhere. The next `take` begins anew.
      hoarding: () => {
        if (!this.#member.others().some(({ reads }) => reads.includes(source))) return;
        this.close();
        this.#ready();
      },
    }));
  }
}
