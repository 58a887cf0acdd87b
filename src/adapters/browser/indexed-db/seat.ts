import { firstValueFrom, type Subscription } from 'rxjs';
import { createIds } from '../../../bus/publishing/ids.js';
import { holdLock, whenUnlocked } from '../locks.js';
import type { Entry } from './database.js';
import type { Census, Fact, GroupLocks } from './group-locks.js';

/** One member's own locks, and its watch on the others'. */
export class Seat {
  readonly id = createIds()();
  readonly #releases = new Map<string, () => void>();
  readonly #watches = new Map<string, Subscription>();
  #announcement: Extract<Fact, { is: 'announcing' }> | undefined;
  #hasLeft = false;

  constructor(
    private readonly locks: GroupLocks,
    /** Called when another member has ended. */
    private readonly onDeparture: () => void,
  ) {}

  join(): Promise<void> {
    return this.#hold({ member: this.id, is: 'alive' });
  }

  async announce(text: string): Promise<void> {
    const earlier = this.#announcement;
    this.#announcement = { member: this.id, is: 'announcing', count: (earlier?.count ?? 0) + 1, text };
    await this.#hold(this.#announcement);
    if (earlier) this.#release(earlier);
  }

  claim(entry: Entry): Promise<void> {
    return this.#hold(this.#holding(entry));
  }

  unclaim(entry: Entry): void {
    this.#release(this.#holding(entry));
  }

  /** Resolves when every tab can see that the entry is unclaimed. A notice could overtake the release itself. */
  whenUnclaimed(entry: Entry): Promise<void> {
    return firstValueFrom(whenUnlocked(this.locks.nameOf(this.#holding(entry))));
  }

  watch({ members }: Census): void {
    for (const member of members) {
      if (this.#hasLeft || member === this.id || this.#watches.has(member)) continue;
      const departed = (): void => {
        this.#watches.delete(member);
        this.onDeparture();
      };
      const life = this.locks.nameOf({ member, is: 'alive' });
      this.#watches.set(member, whenUnlocked(life).subscribe({ next: departed, error: departed }));
    }
  }

  /** Resolves when every tab can see that this member is gone. */
  async leave(): Promise<void> {
    this.#hasLeft = true;
    for (const watch of this.#watches.values()) watch.unsubscribe();
    // The first of them is the one that says that it is alive, so all its claims end at once.
    for (const release of this.#releases.values()) release();
    await firstValueFrom(whenUnlocked(this.locks.nameOf({ member: this.id, is: 'alive' })));
  }

  #holding({ lane, id, line }: Entry): Fact {
    return { member: this.id, is: 'holding', lane, id, line };
  }

  async #hold(fact: Fact): Promise<void> {
    const name = this.locks.nameOf(fact);
    const release = await holdLock(name);
    if (this.#hasLeft) release();
    else this.#releases.set(name, release);
  }

  #release(fact: Fact): void {
    const name = this.locks.nameOf(fact);
    this.#releases.get(name)?.();
    this.#releases.delete(name);
  }
}
