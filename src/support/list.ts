import type { Unsubscribable } from 'rxjs';

/** Something that can stand in one {@link Chain}. Only the chain sets these. */
export interface Chained<T> {
  previous: T | undefined;
  next: T | undefined;
}

/**
 * A first-in, first-out list in which joining, and leaving from any position, take constant time.
 * An array's `shift` and a Set's first element both turn quadratic on a long backlog.
 *
 * Its members carry the pointers, so that joining allocates nothing.
 */
export class Chain<T extends Chained<T>> {
  first: T | undefined = undefined;
  last: T | undefined = undefined;
  size = 0;

  add(member: T): void {
    const { last } = this;
    member.previous = last;
    if (last) last.next = member;
    else this.first = member;
    this.last = member;
    this.size++;
  }

  /** With no `previous`, it becomes the first. */
  addAfter(previous: T | undefined, member: T): void {
    const next = (member.next = previous ? previous.next : this.first);
    member.previous = previous;
    if (previous) previous.next = member;
    else this.first = member;
    if (next) next.previous = member;
    else this.last = member;
    this.size++;
  }

  /** The member must be in this chain. */
  remove(member: T): void {
    const { previous, next } = member;
    if (previous) previous.next = next;
    else this.first = next;
    if (next) next.previous = previous;
    else this.last = previous;
    member.previous = member.next = undefined;
    this.size--;
  }

  /** A copy, which stays safe to walk while the chain changes. */
  toArray(): T[] {
    const members: T[] = [];
    for (let member = this.first; member; member = member.next) members.push(member);
    return members;
  }
}

/** A place in a {@link List}. Unsubscribing gives the place up, and is harmless when repeated. */
export class Link<T> implements Chained<Link<T>>, Unsubscribable {
  previous: Link<T> | undefined = undefined;
  next: Link<T> | undefined = undefined;

  constructor(
    readonly value: T,
    private list: List<T> | undefined,
  ) {}

  unsubscribe(): void {
    this.list?.remove(this);
    this.list = undefined;
  }
}

/** A chain of any values. */
export class List<T> extends Chain<Link<T>> {
  push(value: T): Link<T> {
    const link = new Link(value, this);
    this.add(link);
    return link;
  }

  /** Puts a value first, or else after `previous`. */
  insert(value: T, previous?: Link<T>): Link<T> {
    const link = new Link(value, this);
    this.addAfter(previous, link);
    return link;
  }

  shift(): T | undefined {
    const { first } = this;
    first?.unsubscribe();
    return first?.value;
  }
}
