interface Name {
  readonly app?: string | null | undefined;
  readonly name: string;
}

const keyOf = ({ app, name }: Name): string => JSON.stringify([app ?? null, name]);

/** Numbers the listeners that share an app and a name. Each takes the lowest free index, so a reload gives it the same. */
export class Namesakes<T> {
  /** No index below `takenBelow` is free. */
  readonly #families = new Map<string, { members: (T | undefined)[]; takenBelow: number }>();

  /** By index, with a gap for each that has gone. */
  of(name: Name): readonly (T | undefined)[] {
    return this.#families.get(keyOf(name))?.members ?? [];
  }

  /** @param make Is given the index, from 0. */
  add(name: Name, make: (index: number) => T): T {
    const family = this.#families.get(keyOf(name)) ?? { members: [], takenBelow: 0 };
    this.#families.set(keyOf(name), family);
    while (family.members[family.takenBelow] !== undefined) family.takenBelow++;
    return (family.members[family.takenBelow] = make(family.takenBelow));
  }

  remove(name: Name, index: number): void {
    const family = this.#families.get(keyOf(name))!;
    const { members } = family;
    members[index] = undefined;
    family.takenBelow = Math.min(family.takenBelow, index);
    while (members.length > 0 && members.at(-1) === undefined) members.pop();
    if (members.length === 0) this.#families.delete(keyOf(name));
  }
}
