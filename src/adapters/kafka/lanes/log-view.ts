import type { GroupRecord } from '../../../broker/adapter.js';
import type { KafkaMessage } from '../driver.js';
import type { Stretch } from './stretches.js';

/** The keys of a member that has been silent for this long are erased. */
const FORGET_MS = 3_600_000;

/** What a group keeps beside its messages. It is stored: a later version must keep these meanings. */
export interface State {
  /** Rises by one with each change. */
  readonly revision: number;
  readonly record?: GroupRecord;
  /** By lane. */
  readonly stretches: Readonly<Record<string, readonly Stretch[]>>;
}

/**
 * What the entries of a group's log add up to. The log is compacted, and has three kinds of key:
 *
 * - `state/ID` holds a whole State. Of those with one revision, the first in the log counts. Each has a key of
 *   its own, so that compaction cannot put a later one in its place.
 * - `member/ID` holds a member's announcement.
 * - `alive/ID` holds for how many ms after its timestamp that member counts as alive.
 */
export class LogView {
  state: State = { revision: 0, stretches: {} };
  /** The key of `state`. */
  stateKey: string | undefined;
  /** The newest timestamp. The broker sets them, so the hosts' clocks need not agree. */
  time = 0;
  readonly #stateKeys = new Set<string>();
  readonly #announcements = new Map<string, string>();
  readonly #aliveUntil = new Map<string, number>();

  apply({ key, value, timestamp }: Pick<KafkaMessage, 'key' | 'value' | 'timestamp'>): void {
    const name = String(key);
    const [kind, id = ''] = name.split('/');
    const text = value?.toString();
    this.time = Math.max(this.time, timestamp);
    if (kind === 'member') {
      if (text === undefined) this.#announcements.delete(id);
      else this.#announcements.set(id, JSON.parse(text) as string);
    } else if (kind === 'alive') {
      if (text === undefined) this.#aliveUntil.delete(id);
      else this.#aliveUntil.set(id, timestamp + Number(text));
    } else if (kind === 'state') {
      if (text === undefined) return void this.#stateKeys.delete(name);
      this.#stateKeys.add(name);
      const state = JSON.parse(text) as State;
      if (state.revision > this.state.revision) [this.state, this.stateKey] = [state, name];
    }
  }

  members(now: number): string[] {
    return [...this.#announcements].flatMap(([id, text]) =>
      (this.#aliveUntil.get(id) ?? 0) > now ? [text] : [],
    );
  }

  /** The keys that no longer matter. */
  obsolete(): string[] {
    const dead = [...this.#aliveUntil].filter(([, until]) => until + FORGET_MS < this.time);
    return [
      ...[...this.#stateKeys].filter((key) => key !== this.stateKey),
      ...dead.flatMap(([id]) => [`member/${id}`, `alive/${id}`]),
    ];
  }
}
