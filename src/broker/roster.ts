import { Subject } from 'rxjs';
import type { Core, Member } from '../bus/core.js';
import { Listener } from '../bus/listening/listener.js';
import { Router } from '../bus/routing/router.js';
import type { ListenerId } from './wire/note.js';

/** A listener, as the broker's side knows it. */
export interface Entry {
  readonly id: ListenerId;
  readonly listener: Listener;
  /** Under `once`: the event that it took has failed or was cut off, or else was handled. */
  once?: 'owed' | 'handled';
  /** Set for a stream whose loop was left. */
  forget?: () => void;
}

/** Names the listeners of a bus as another process with the same code would, and remembers departed streams. */
export class Roster {
  /** Emits when a listener or an observer has come or gone. */
  readonly changed$ = new Subject<void>();
  readonly departed = new Router<ListenerId>();
  readonly entries = new Map<unknown, Entry>();
  observers = 0;
  /** By app and name, then by index. A listener takes the lowest that is free, so a reload gives it the same. */
  readonly #namesakes = new Map<string, (Entry | undefined)[]>();
  readonly #core: Core;

  constructor(core: Core) {
    this.#core = core;
    for (const member of core.members) this.#add(member);
  }

  /** Follows the bus until the returned function is called. */
  follow(): () => void {
    const subscription = this.#core.joined$.subscribe((member) => this.#add(member));
    return () => subscription.unsubscribe();
  }

  #add(member: Member): void {
    if (member instanceof Listener) this.#addListener(member);
    else {
      this.observers++;
      member.subscription.add(() => this.observers--);
    }
    member.subscription.add(() => this.changed$.next());
    this.changed$.next();
  }

  #addListener(listener: Listener): void {
    const { app, name } = listener.accounts.identity;
    const key = JSON.stringify([app, name]);
    const namesakes = this.#namesakes.get(key) ?? [];
    const free = namesakes.findIndex((entry) => !entry || entry.forget);
    const index = free < 0 ? namesakes.length : free;
    const entry: Entry = { id: { ...(app && { app }), name, index }, listener };
    namesakes[index]?.forget?.();
    namesakes[index] = entry;
    this.#namesakes.set(key, namesakes);
    this.entries.set(listener, entry);

    listener.subscription.add(() => {
      this.entries.delete(listener);
      if (listener.whenReady && !listener.options.signal?.aborted && entry.once !== 'handled') {
        entry.forget = this.departed.add(listener.patterns, 0, entry.id);
        return;
      }
      namesakes[index] = undefined;
      while (namesakes.length > 0 && !namesakes.at(-1)) namesakes.pop();
      if (namesakes.length === 0) this.#namesakes.delete(key);
    });
  }
}
