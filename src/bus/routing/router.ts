import { Observable, type Subscriber } from 'rxjs';
import { WildcardIndex } from './wildcard-index.js';

export interface Route<T> {
  readonly subscriber: Subscriber<T>;
  readonly priority: number;
  readonly order: number;
}

/** A topic's routes in fan-out order, good for as long as the wildcards stay at `version`. */
interface Resolved<T> {
  routes: readonly Route<T>[];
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
  readonly #cache = new Map<string, readonly Route<T>[]>();
  #version = 0;
  #order = 0;

  /** Each subscriber to the result is a route. */
  route(pattern: string, priority: number): Observable<T> {
    return new Observable((subscriber) => {
      const route = { subscriber, priority, order: this.#order++ };
      return pattern.includes('*') ? this.#addWildcard(pattern, route) : this.#addExact(pattern, route);
    });
  }

  /** Highest priority first, then in order of registration. The array never changes afterwards. */
  match(topic: string): readonly Route<T>[] {
    const exact = this.#exact.get(topic);
    if (exact) {
      if (exact.version !== this.#version) {
        exact.routes = this.#resolve(topic, exact.own);
        exact.version = this.#version;
      }
      return exact.routes;
    }

    let routes = this.#cache.get(topic);
    if (!routes) {
      routes = this.#resolve(topic, []);
      if (this.#cache.size >= MAX_CACHED_TOPICS) this.#cache.clear();
      if (topic.length <= MAX_CACHED_TOPIC_LENGTH) this.#cache.set(topic, routes);
    }
    return routes;
  }

  #resolve(topic: string, own: Iterable<Route<T>>): Route<T>[] {
    return [...own, ...this.#wildcards.match(topic)].sort(
      (a, b) => b.priority - a.priority || a.order - b.order,
    );
  }

  #addExact(topic: string, route: Route<T>): () => void {
    const exact = this.#exact.get(topic) ?? { own: new Set(), routes: [], version: STALE };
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
