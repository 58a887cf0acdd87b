import type { Source } from '../topology.js';
import type { Membership } from './membership.js';
import type { Reader } from './reader.js';

/** A lane is most often about to be opened, and keeping it would then only cost its first message a delivery. */
const DELAY_MS = 1500;

/**
 * An `expires` policy deletes a quorum queue that has no consumer, with its messages, however often it is
 * declared. So the first member of the ring has a consumer on each lane that no member has open. A consumer
 * cannot have less than one message, so a lane's reader waits until the keeper has given that back.
 */
export class Keeper {
  readonly #member: Membership;
  /** Each lane that it keeps or is about to, with the function that ends that. */
  readonly #kept = new Map<Source, () => void>();
  #isClosed = false;

  constructor(member: Membership) {
    this.#member = member;
  }

  /** Whether some member, this one included, keeps the lane. */
  isKept(source: Source): boolean {
    return [this.#member.seat, ...this.#member.others()].some(({ keeps }) => keeps.includes(source));
  }

  /** Call it when the state or this member's seat has changed. */
  review(): void {
    if (this.#isClosed) return;
    const member = this.#member;
    const read = [member.seat, ...member.others()].flatMap(({ reads }) => reads);
    const sources =
      member.others('earlier').length > 0 ? [] : (Object.keys(member.log.state.sources) as Source[]);
    const unread = sources.filter((source) => source.startsWith('lane-') && !read.includes(source));
    for (const [source, end] of this.#kept) {
      if (unread.includes(source)) continue;
      this.#kept.delete(source);
      end();
    }
    for (const source of unread) if (!this.#kept.has(source)) this.#kept.set(source, this.#keep(source));
  }

  close(): void {
    this.#isClosed = true;
    for (const end of this.#kept.values()) end();
    this.#kept.clear();
  }

  #keep(source: Source): () => void {
    const member = this.#member;
    let reader: Reader | undefined;
    let isEntered = false;
    const begin = async (): Promise<void> => {
      reader = member.read({ source, mode: 'shared', prefetch: 1, ready() {}, mayBegin: () => isEntered });
      // Once that is stored, no member begins to read. One that came first has ended this reader by then.
      await member.enter('keeps', source);
      isEntered = true;
      reader.wake();
    };
    const timer = setTimeout(() => void begin(), DELAY_MS).unref();
    return () => {
      clearTimeout(timer);
      void reader?.abandon().then(() => member.strike('keeps', source));
    };
  }
}
