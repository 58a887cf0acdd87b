interface Node<T> {
  readonly parent: Node<T> | undefined;
  /** By character. The child under `*` matches any run of characters. */
  readonly children: Map<string, Node<T>>;
  readonly edge: string;
  values?: Set<T>;
}

/**
 * Wildcard patterns in a trie, matched all at once in a single pass over the topic. A pattern costs
 * nothing past the first character at which it differs, and nothing ever backtracks.
 */
export class WildcardIndex<T> {
  readonly #root: Node<T> = { parent: undefined, children: new Map(), edge: '' };

  /** Returns the function that removes it again. */
  add(pattern: string, value: T): () => void {
    let node = this.#root;
    for (const edge of pattern.replace(/\*+/g, '*')) {
      const child = node.children.get(edge) ?? { parent: node, children: new Map(), edge };
      node.children.set(edge, child);
      node = child;
    }
    (node.values ??= new Set()).add(value);

    return () => {
      node.values?.delete(value);
      for (; node.parent && !node.values?.size && !node.children.size; node = node.parent) {
        node.parent.children.delete(node.edge);
      }
    };
  }

  match(topic: string): T[] {
    // A `*` that has been reached can take all that follows, so it stays in play to the end.
    const stars = new Set<Node<T>>();
    const reach = ({ children }: Node<T>): void => {
      const star = children.get('*');
      if (star) stars.add(star);
    };

    let literals = [this.#root];
    reach(this.#root);
    for (const character of topic) {
      const before = literals;
      literals = [];
      // In a topic, `*` is only a character, and only a pattern's `*` can take it.
      if (character === '*') continue;
      for (const { children } of [...before, ...stars]) {
        const child = children.get(character);
        if (child) literals.push(child);
      }
      if (literals.length === 0 && stars.size === 0) break;
      literals.forEach(reach);
    }
    return [...literals, ...stars].flatMap((node) => [...(node.values ?? [])]);
  }
}
