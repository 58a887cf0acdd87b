import { WildcardIndex } from '../../bus/routing/wildcard-index.js';

/** Tests entity ids against patterns, as the bus would. */
export function entityMatcher(patterns: readonly string[]): (entityId: string) => boolean {
  const index = new WildcardIndex<true>();
  for (const pattern of new Set(patterns)) index.add(pattern, true);
  return (entityId) => index.match(entityId).length > 0;
}
