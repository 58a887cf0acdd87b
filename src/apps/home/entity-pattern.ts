import { WildcardIndex } from '../../bus/routing/wildcard-index.js';

/** Tests entity ids against a pattern, as the bus would. */
export function entityMatcher(pattern: string): (entityId: string) => boolean {
  const index = new WildcardIndex<true>();
  index.add(pattern, true);
  return (entityId) => index.match(entityId).length > 0;
}
