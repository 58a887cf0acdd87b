import { closest } from 'fastest-levenshtein';
import { entityMatcher } from '../apps/home/entity-pattern.js';
import type { EntityMention } from '../apps/surroundings.js';

/** An app may build its entity ids from data, so there is no end to them. */
const MAX_MENTIONS = 1000;

/** The entity ids and patterns that apps have used, of which a misspelt one would silently do nothing. */
export class EntityMentions {
  readonly #seen = new Set<string>();
  readonly #unchecked: EntityMention[] = [];

  /** Says whether it is a new one. */
  note(mention: EntityMention): boolean {
    const key = JSON.stringify([mention.app, mention.pattern]);
    if (this.#seen.has(key) || this.#seen.size === MAX_MENTIONS || typeof mention.pattern !== 'string')
      return false;
    this.#seen.add(key);
    this.#unchecked.push(mention);
    return true;
  }

  /** A warning for each mention since the last check that matches none of `entityIds`. */
  check(entityIds: string[]): string[] {
    const mentions = this.#unchecked.splice(0);
    if (entityIds.length === 0) return [];
    return mentions
      .filter(({ pattern }) => !entityIds.some(entityMatcher([pattern])))
      .map(
        ({ app, pattern }) =>
          `The app '${app}' uses '${pattern}', which matches no entity. ` +
          `The nearest is '${closest(pattern, entityIds)}'`,
      );
  }
}
