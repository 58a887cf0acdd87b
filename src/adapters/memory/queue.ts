import type { QueueDepth, RawMessage } from '../../broker/adapter.js';
import { List, type Link } from '../../support/list.js';

export interface Entry {
  message: RawMessage & { readonly note?: string };
  readonly line: string | undefined;
  readonly time: number;
  deliveries: number;
  /** The member that has it out. */
  holder: object | undefined;
}

/** A group's queue, or one lane. An entry keeps its place while it is out, so it comes back there. */
export class Queue {
  /** Called whenever `take` may find more. */
  readonly watchers = new Set<() => void>();
  readonly #entries = new List<Entry>();
  readonly #out = new Set<Link<Entry>>();
  /** How many entries each line has. */
  readonly #lines = new Map<string, number>();

  hasLine(line: string): boolean {
    return this.#lines.has(line);
  }

  add(message: Entry['message'], line: string | undefined, time: number, holder?: object): Link<Entry> {
    const link = this.#entries.push({ message, line, time, deliveries: 0, holder: undefined });
    if (line !== undefined) this.#lines.set(line, (this.#lines.get(line) ?? 0) + 1);
    if (holder) this.#handOut(link, holder);
    else this.#changed();
    return link;
  }

  /** With `except`, it passes over those lines, and the ones that another member has. Without, lines are ignored. */
  take(holder: object, max: number, except?: ReadonlySet<string>): Link<Entry>[] {
    const closed = new Set<string | undefined>(except);
    if (except) for (const { value } of this.#out) if (value.holder !== holder) closed.add(value.line);
    closed.delete(undefined);
    const taken: Link<Entry>[] = [];
    for (let link = this.#entries.first; link && taken.length < max; link = link.next) {
      if (link.value.holder || closed.has(link.value.line)) continue;
      this.#handOut(link, holder);
      taken.push(link);
    }
    return taken;
  }

  remove(link: Link<Entry>): void {
    const { line } = link.value;
    if (!this.#out.delete(link)) return;
    link.unsubscribe();
    if (line === undefined) return;
    const left = this.#lines.get(line)! - 1;
    if (left === 0) return void this.#lines.delete(line);
    this.#lines.set(line, left);
    this.#changed();
  }

  giveBack(link: Link<Entry>): void {
    this.#out.delete(link);
    link.value.holder = undefined;
    this.#changed();
  }

  giveBackAll(holder: object): void {
    for (const link of this.#out) if (link.value.holder === holder) this.giveBack(link);
  }

  depth(now: number): QueueDepth {
    const oldest = this.#entries.first?.value;
    return {
      waiting: this.#entries.size - this.#out.size,
      unacknowledged: this.#out.size,
      ...(oldest && { oldestAgeMs: Math.max(0, now - oldest.time) }),
    };
  }

  #handOut(link: Link<Entry>, holder: object): void {
    link.value.holder = holder;
    link.value.deliveries++;
    this.#out.add(link);
  }

  #changed(): void {
    for (const watcher of this.watchers) watcher();
  }
}
