import type { FedListener } from '../../../bus/feed/types.js';
import { Alarm } from '../../../support/alarm.js';
import { Namesakes } from '../../../support/namesakes.js';
import type { BrokerContext } from '../../context.js';
import { answersTo, covers } from '../../known/matching.js';
import { idOf, isSameListener, type ListenerId } from '../../wire/note.js';
import { isOpen, type Copy, type KnownListener } from '../../wire/record.js';
import { blockedLines } from './blocked-lines.js';
import { Recipient, type Backlog } from './recipient.js';

/** A listener that lives for less than this is never made known to the group. */
const ANNOUNCE_AFTER_MS = 500;

/** Pauses and retries are announced no more often than this. */
const STATUS_MS = 1000;

/** The listeners of this process, named as another process with the same code would name them. */
export class Recipients {
  readonly #context: BrokerContext;
  readonly #backlog: Backlog;
  readonly #all = new Map<FedListener, Recipient>();
  readonly #namesakes = new Namesakes<Recipient>();
  /** The new ones, oldest first, each with the time at which to announce it. */
  readonly #new = new Map<Recipient, number>();
  /** Those with `pauseWhile`, and whether each was paused when last seen. */
  readonly #pausable = new Map<Recipient, boolean>();
  readonly #alarm: Alarm;
  #isLive = false;

  /** @param announce Called when `copies` may give something else. */
  constructor(context: BrokerContext, backlog: Backlog, announce: () => void) {
    this.#context = context;
    this.#backlog = backlog;
    this.#alarm = new Alarm(context.clock, (now) => {
      for (const [recipient, due] of this.#new) {
        if (due <= now) this.establish(recipient);
        else this.#alarm.ringBy(due);
      }
      announce();
    });
  }

  get size(): number {
    return this.#all.size;
  }

  values(): Iterable<Recipient> {
    return this.#all.values();
  }

  of(fed: FedListener): Recipient {
    return this.#all.get(fed)!;
  }

  /** Those with this app and name, by index. */
  namesakesOf(id: Omit<ListenerId, 'index'>): Recipient[] {
    return this.#namesakes.of(id).filter((recipient) => recipient !== undefined);
  }

  /** Who reads a known listener's lane. An ended one whose listener is gone goes to its namesakes, as it may be one of them. */
  readerOf(known: KnownListener): Recipient | undefined {
    for (const recipient of this.#all.values()) if (covers(recipient, known)) return recipient;
    const namesakes = isOpen(known) ? [] : this.namesakesOf(known);
    return namesakes.some((recipient) => answersTo(recipient, known)) ? undefined : namesakes[0];
  }

  add(fed: FedListener): Recipient {
    const recipient = this.#namesakes.add(
      fed,
      (index) => new Recipient(fed, index, this.#context, this.#backlog),
    );
    const { formerly, pauseWhile } = fed.options;
    if (formerly !== undefined) recipient.formerly = [this.#formerId(recipient, formerly)];
    this.#all.set(fed, recipient);
    if (pauseWhile) this.#pausable.set(recipient, fed.isPaused);
    const due = this.#context.clock.now() + ANNOUNCE_AFTER_MS;
    this.#new.set(recipient, due);
    if (this.#isLive) this.#alarm.ringBy(due);
    return recipient;
  }

  remove(recipient: Recipient): void {
    this.#namesakes.remove(recipient, recipient.index);
    this.#all.delete(recipient.fed);
    this.#new.delete(recipient);
    this.#pausable.delete(recipient);
  }

  /** Makes a new listener one that the group is told of. */
  establish(recipient: Recipient): void {
    if (this.#new.delete(recipient)) recipient.standing = 'announced';
  }

  /** The process is joining its group, with every listener that it has. */
  join(): void {
    this.#isLive = true;
    for (const recipient of this.#new.keys()) this.establish(recipient);
  }

  leave(): void {
    this.#isLive = false;
    this.#alarm.clear();
  }

  /** A listener's retries or blocked lines have changed. */
  statusChanged(): void {
    if (this.#isLive) this.#alarm.ringBy(this.#context.clock.now() + STATUS_MS);
  }

  lookForPauses(): void {
    for (const [recipient, wasPaused] of this.#pausable) {
      if (recipient.fed.isPaused === wasPaused) continue;
      this.#pausable.set(recipient, !wasPaused);
      this.statusChanged();
    }
  }

  copies(): Copy[] {
    return [...this.#all.values()]
      .filter(({ standing }) => standing === 'announced')
      .map((recipient) => ({
        ...idOf(recipient),
        patterns: recipient.patterns,
        formerly: recipient.formerly,
        ordered: recipient.ordered,
        paused: recipient.fed.isPaused || undefined,
        retrying: recipient.failing.size || undefined,
        blocked: blockedLines(recipient, this.#context.transport),
      }));
  }

  /** Several listeners may give one former name, as namesakes do when they get names. They take its indexes in order. */
  #formerId(recipient: Recipient, name: string): ListenerId {
    const taken = [...this.#all.values()].flatMap(({ formerly }) => formerly ?? []);
    for (let index = 0; ; index++) {
      const id = { ...idOf(recipient), name, index };
      if (!taken.some((other) => isSameListener(other, id))) return id;
    }
  }
}
