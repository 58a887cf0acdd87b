import { WildcardIndex } from './wildcard-index.js';

interface Route<T> {
  readonly target: T;
  readonly priority: number;
  readonly order: number;
}

/** A topic's targets in fan-out order, good for as long as the wildcards stay at `version`. */
interface Resolved<T> {
  targets: readonly T[];
  version: number;
}

interface ExactTopic<T> extends Resolved<T> {
  readonly own: Set<Route<T>>;
}

const STALE = -1;
const MAX_CACHED_TOPICS = 1024;
const MAX_CACHED_TOPIC_LENGTH = 256;

/**
 * Finds who listens to a topic. A topic with listeners of its own keeps its answer beside them. Other
 * topics are without number, so they share a small cache that is emptied when it fills.
 */
export class Router<T> {
  readonly #exact = new Map<string, ExactTopic<T>>();
  readonly #wildcards = new WildcardIndex<Route<T>>();
  readonly #cache = new Map<string, readonly T[]>();
  #version = 0;
  #order = 0;

  /** Returns the function that removes the target again. A topic that matches two of its patterns finds it once. */
  add(patterns: readonly string[], priority: number, target: T): () => void {
    const route = { target, priority, order: this.#order++ };
    const removers = [...new Set(patterns)].map((pattern) =>
      pattern.includes('*') ? this.#addWildcard(pattern, route) : this.#addExact(pattern, route),
    );
    return () => removers.forEach((remove) => remove());
  }

  /** Highest priority first, then in order of registration. The array never changes afterwards. */
  match(topic: string): readonly T[] {
    const exact = this.#exact.get(topic);
    if (exact) {
      if (exact.version !== this.#version) {
        exact.targets = this.#resolve(topic, exact.own);
        exact.version = this.#version;
      }
      return exact.targets;
    }

    let targets = this.#cache.get(topic);
    if (!targets) {
      targets = this.#resolve(topic, []);
      if (this.#cache.size >= MAX_CACHED_TOPICS) this.#cache.clear();
      if (topic.length <= MAX_CACHED_TOPIC_LENGTH) this.#cache.set(topic, targets);
    }
    return targets;
  }

  #resolve(topic: string, own: Iterable<Route<T>>): T[] {
    return [...new Set([...own, ...this.#wildcards.match(topic)])]
      .sort((a, b) => b.priority - a.priority || a.order - b.order)
      .map(({ target }) => target);
  }

  #addExact(topic: string, route: Route<T>): () => void {
    const exact = this.#exact.get(topic) ?? { own: new Set(), targets: [], version: STALE };
    this.#exact.set(topic, exact);
    exact.own.add(route);
    exact.version = STALE;
    return () => {
      exact.own.delete(route);
      exact.version = STALE;
      if (exact.own.size === 0) this.#exact.delete(topic);
    };
  }

  #addWildcard(pattern: string, route: Route<T>): () => void {
    const remove = this.#wildcards.add(pattern, route);
    this.#wildcardsChanged();
    return () => {
      remove();
      this.#wildcardsChanged();
    };
  }

  #wildcardsChanged(): void {
    this.#version++;
    this.#cache.clear();
  }
}
