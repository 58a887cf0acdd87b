/** Every owner's first item, then every owner's second, and so on, up to `each` of one owner. */
function inTurns<Item>(items: readonly Item[], ownerOf: (item: Item) => string, each = Infinity): Item[] {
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

/** A message with its numbers, ids and quoted names left out, so that `no order 17` and `no order 18` are alike. */
const shapeOf = (message: string): string =>
  message.slice(0, 200).replace(/"[^"]*"|'[^']*'|[\w-]+/g, (part) => (/^["']|\d/.test(part) ? '#' : part));

/** Puts one of each kind of error before the second of any, so that a flood of one kind hides no other. */
export function byKind<Item>(
  items: readonly Item[],
  describe: (item: Item) => [listener: string, errorName: string, message: string],
): Item[] {
  const byShape = inTurns(items, (item) => {
    const [listener, errorName, message] = describe(item);
    return JSON.stringify([listener, errorName, shapeOf(message)]);
  });
  return inTurns(byShape, (item) => JSON.stringify(describe(item).slice(0, 2)));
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
