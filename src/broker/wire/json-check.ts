/** Thrown from deep in the data. The path is filled in on the way out, so sound data pays nothing for it. */
class Flaw {
  path = '';
  constructor(readonly what: string) {}
}

function kindOf(value: object): string | undefined {
  const prototype = Object.getPrototypeOf(value) as { constructor?: { name?: string } } | null;
  // Not a comparison with Object.prototype, which differs between realms.
  if (prototype === null || Object.getPrototypeOf(prototype) === null) return undefined;
  return `an instance of ${prototype.constructor?.name || 'a class'}`;
}

/**
 * Says what in `data` would not come back from JSON as it went in, if anything. A property that is
 * `undefined` counts as absent. It gives up with `'too large'` once the text must be longer than `maxLength`.
 */
export function jsonFlaw(data: unknown, maxLength: number): string | undefined {
  const ancestors: object[] = [];
  let length = 0;

  function visit(value: unknown): void {
    length += typeof value === 'string' ? value.length + 2 : 1;
    if (length > maxLength || value === null || typeof value === 'string' || typeof value === 'boolean')
      return;
    if (typeof value === 'number') {
      if (Number.isFinite(value)) return;
      throw new Flaw(String(value));
    }
    if (typeof value !== 'object') throw new Flaw(value === undefined ? 'undefined' : `a ${typeof value}`);
    if (ancestors.includes(value)) throw new Flaw('a circular reference');
    if (ancestors.length === 1000) throw new Flaw('nested more than 1,000 deep');

    ancestors.push(value);
    if (Array.isArray(value)) {
      for (let index = 0; index < value.length && length <= maxLength; index++)
        visitPart(index, value[index]);
    } else {
      const kind = kindOf(value);
      if (kind) throw new Flaw(kind);
      for (const name of Object.keys(value)) {
        const part = (value as Record<string, unknown>)[name];
        if (part !== undefined) visitPart(name, part);
      }
    }
    ancestors.pop();
  }

  function visitPart(name: string | number, part: unknown): void {
    try {
      visit(part);
    } catch (error) {
      if (error instanceof Flaw)
        error.path = (typeof name === 'number' ? `[${name}]` : `.${name}`) + error.path;
      throw error;
    }
  }

  try {
    if (data !== undefined) visit(data);
    return length > maxLength ? 'too large' : undefined;
  } catch (error) {
    if (error instanceof Flaw) return `data${error.path.slice(0, 200)} is ${error.what}`;
    throw error;
  }
}
