import { filter, merge, type Observable } from 'rxjs';
import type { Core } from '../bus/core.js';
import type { BusEvent } from '../bus/events.js';
import type { Publisher } from '../bus/publishing/publisher.js';
import type { Target } from '../bus/routing/fan-out.js';
import { BusDispatch, Returning } from './bus-dispatch.js';
import type { Dispatch, DispatchWatcher, Port } from './port.js';
import { isSameListener, reachOf, type ListenerId, type RedeliveryNote } from './wire/note.js';
import { Roster } from './roster.js';

/** The `Port` of a real bus. It lives here so that a bundle with no transport holds none of it. */
export class BusPort implements Port {
  readonly changed$: Observable<unknown>;
  readonly detach: () => void;
  readonly #publisher: Publisher;
  readonly #core: Core;
  readonly #roster: Roster;
  readonly #returning: Returning;
  #wasFull = false;

  /** @param capacity The most messages that can be out at once. */
  constructor(publisher: Publisher, capacity: number) {
    const { core } = publisher;
    this.#publisher = publisher;
    this.#core = core;
    this.#roster = new Roster(core);
    this.#returning = Returning.of(core, 2 * capacity);
    this.detach = this.#roster.follow();
    this.changed$ = merge(
      this.#roster.changed$,
      core.workEnded$.pipe(filter(() => this.#wasFull && !this.isFull)),
    );
  }

  get takesNewEvents(): boolean {
    for (const { listener } of this.#roster.entries.values()) if (!listener.pipeline.taken) return true;
    return this.#roster.observers > 0;
  }

  get isListening(): boolean {
    return this.takesNewEvents || [...this.#roster.entries.values()].some(({ once }) => once === 'owed');
  }

  get isFull(): boolean {
    return (this.#wasFull = this.#core.backlog.full);
  }

  hasListener(topic: string, only?: ListenerId): boolean {
    return this.#core.router.match(topic).some((target) => {
      const entry = this.#roster.entries.get(target);
      return entry && (only ? isSameListener(entry.id, only) : !entry.listener.pipeline.taken);
    });
  }

  departedStreams(topic: string): readonly ListenerId[] {
    return this.#roster.departed.match(topic);
  }

  dispatch(event: BusEvent, note: RedeliveryNote, watcher: DispatchWatcher): Dispatch {
    const roster = this.#roster;
    const returning = this.#returning.take(event);
    const dispatch = new BusDispatch(event, watcher, this.#core, roster, this.#returning);
    const targets: Target[] = [];
    for (const target of this.#core.router.match(event.topic)) {
      const entry = roster.entries.get(target);
      if (note.listener && !(entry && isSameListener(entry.id, note.listener))) continue;
      const reached = reachOf(note) ?? (entry && returning?.has(entry.listener) ? 'listener' : undefined);
      targets.push(entry ? dispatch.targetFor(entry, reached) : target);
    }
    this.#publisher.inject(event, undefined, targets);
    return dispatch;
  }
}
