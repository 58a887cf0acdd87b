/** Every owner's first item, then every owner's second, and so on, up to `each` of one owner. */
export function inTurns<Item>(
  items: readonly Item[],
  ownerOf: (item: Item) => string,
  each = Infinity,
): Item[] {
  const counts = new Map<string, number>();
  const turns: Item[][] = [];
  for (const item of items) {
    const owner = ownerOf(item);
    const turn = counts.get(owner) ?? 0;
    counts.set(owner, turn + 1);
    if (turn < each) (turns[turn] ??= []).push(item);
  }
  return turns.flat();
}

/** Keeps at most `total` items, in their order. No owner keeps a second while another has lost its first. */
export function fairShare<Item>(
  items: readonly Item[],
  ownerOf: (item: Item) => string,
  total: number,
  each?: number,
): Item[] {
  const kept = new Set(inTurns(items, ownerOf, each).slice(0, total));
  return items.filter((item) => kept.has(item));
}
