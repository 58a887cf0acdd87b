import { RefusedError } from '../../broker/errors.js';
import type { IncomingMessage, StoredMessage } from '../../broker/adapter.js';
import { batched } from './client.js';
import { readFields, writeFields, type Entry } from './entry.js';
import type { Argument, Group } from './group.js';
import { FINISH, GIVE_BACK, MAKE_DUE, POSTPONE, TAKE, TRY_RIGHTS } from './scripts/retries.js';

interface Postponed {
  /** Its arguments to `POSTPONE`. */
  readonly args: Argument[];
  readonly length: number;
}

/**
 * A group's postponed messages, as one connection sees them. They are kept apart from the stream, so they
 * neither wait behind its backlog nor hold up its trimming. The time at which a taken one is due is its lease.
 */
export class Retries {
  /** When `take` may next find something, by `performance.now`. */
  dueAt = 0;
  /** Called when `dueAt` moves forward. */
  onSooner: (() => void) | undefined;
  readonly #group: Group;
  readonly #postpone: (message: Postponed) => Promise<unknown>;
  readonly #finish: (id: string) => Promise<unknown>;
  readonly #giveBack: (id: string) => Promise<unknown>;
  #rights: Promise<unknown> | undefined;

  constructor(group: Group) {
    this.#group = group;
    this.#postpone = batched((all) => group.run(POSTPONE, group.retries, ...all.flatMap(({ args }) => args)));
    this.#finish = batched((ids) => group.run(FINISH, group.retries, ...ids));
    this.#giveBack = batched((ids) => group.run(GIVE_BACK, group.retries, ...ids));
  }

  async add(message: StoredMessage, delayMs: number): Promise<void> {
    await this.#checkRights();
    const fields = writeFields(message);
    const length = fields.reduce((sum, field) => sum + field.length, 0);
    await this.#postpone({ args: [Math.ceil(delayMs), fields.length, ...fields], length });
    const dueAt = performance.now() + delayMs;
    if (dueAt >= this.dueAt) return;
    this.dueAt = dueAt;
    this.onSooner?.();
  }

  /**
   * @param held Has the id of each message until it is acknowledged or released.
   * @param pollMs The longest wait before looking again, since other processes postpone too.
   */
  async take(max: number, held: Set<string>, leaseMs: number, pollMs: number): Promise<IncomingMessage[]> {
    const group = this.#group;
    this.dueAt = Infinity;
    try {
      await this.#checkRights();
    } catch (error) {
      if (error instanceof RefusedError) return [];
      throw error;
    }
    const [entries, waitMs] = await group.run<[Entry[], number?]>(TAKE, group.retries, max, leaseMs);
    this.dueAt = Math.min(this.dueAt, performance.now() + Math.min(waitMs ?? pollMs, pollMs));
    return entries.map(([idBytes, fields, attempt = 1]) => {
      const id = idBytes.toString();
      held.add(id);
      const end = (how: (id: string) => Promise<unknown>) => (): Promise<unknown> => {
        held.delete(id);
        return how(id);
      };
      return { ...readFields(fields), attempt, ack: end(this.#finish), release: end(this.#giveBack) };
    });
  }

  async makeDue(ids: ReadonlySet<string>, inMs: number): Promise<void> {
    if (ids.size > 0) await this.#group.run(MAKE_DUE, this.#group.retries, inMs, ...ids);
  }

  /** Nothing must be stored or taken that could not be finished. */
  #checkRights(): Promise<unknown> {
    return (this.#rights ??= this.#group.run(TRY_RIGHTS, this.#group.retries));
  }
}
