// Who is in a group, and who has which message out, is kept in the names of Web Locks and never in the database.
// So the browser clears it all the moment that a tab ends, and a queue can be drained while the quota is full.
import type { Entry } from './database.js';

/** What a lock says by being held. */
export type Fact =
  | { readonly member: string; readonly is: 'alive' }
  | { readonly member: string; readonly is: 'announcing'; readonly count: number; readonly text: string }
  | ({ readonly member: string; readonly is: 'holding' } & Pick<Entry, 'lane' | 'id' | 'line'>);

export type Claim = Extract<Fact, { is: 'holding' }>;

/** The live members of a group, at one moment. */
export interface Census {
  readonly members: readonly string[];
  /** The latest of each member that has made one. */
  readonly announcements: readonly string[];
  readonly claims: readonly Claim[];
}

export class GroupLocks {
  readonly #prefix: string;

  constructor(database: string, group: string) {
    this.#prefix = JSON.stringify([database, group]);
  }

  nameOf(fact: Fact): string {
    return this.#prefix + JSON.stringify(fact);
  }

  /** Runs `work` while no other member runs any. Messages are claimed only within it. */
  inTurn<T>(work: () => Promise<T>): Promise<T> {
    return navigator.locks.request(`turn of ${this.#prefix}`, work);
  }

  async census(): Promise<Census> {
    const { held = [] } = await navigator.locks.query();
    const facts = held
      // A shared lock is only somebody who waited for the holder's end.
      .filter(({ name, mode }) => mode === 'exclusive' && name?.startsWith(this.#prefix))
      .map(({ name }) => JSON.parse(name!.slice(this.#prefix.length)) as Fact);
    const members = facts.flatMap(({ is, member }) => (is === 'alive' ? member : [])).sort();
    const announced = facts.filter((fact) => fact.is === 'announcing').sort((a, b) => b.count - a.count);
    return {
      members,
      announcements: members.flatMap((id) => announced.find(({ member }) => member === id)?.text ?? []),
      // The locks of a tab that ends go one by one.
      claims: facts.filter((fact) => fact.is === 'holding').filter(({ member }) => members.includes(member)),
    };
  }
}
