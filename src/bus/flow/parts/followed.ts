import { Observable, type Subscription, type Operator, type Subscriber, type TeardownLogic } from 'rxjs';
import { Part, type Plan } from './part.js';
import type { Run } from '../run.js';
import type { Stage } from '../stage.js';
import type { AnySubscriber } from '../junctions/subscribers.js';

/** What the Observables of one flow share. */
export interface Shared {
  readonly run: Run;
  readonly opening: Plan['opening'];
  /** The stage whose operators are being applied, while the pipe is put together. */
  building: Stage | undefined;
}

/**
 * An Observable on the events' path. Each subscription to it is a `Part`, and whatever an operator derives from it
 * is followed too.
 */
export class Followed extends Observable<unknown> implements Plan {
  readonly run: Run;
  readonly opening: Plan['opening'];
  readonly idle: Part[] = [];
  attached = 0;
  /** The stages that it lies between, if it does. */
  leaves: Stage | undefined = undefined;
  enters: Stage | undefined = undefined;
  /** The groups whose Subjects a throwing key has ended. They go on when their keys come again. */
  private readonly orphans = new WeakMap<Part, Map<unknown, Branch>>();

  constructor(
    readonly shared: Shared,
    readonly stage: Stage,
    readonly start: Plan['start'],
    readonly life: Subscription,
    readonly isRoot = false,
  ) {
    super((subscriber) =>
      shared.run.step(
        shared.run.ticket,
        () => (this.idle.shift() ?? new Part(this)).attach(subscriber),
        shared.run.cause,
      ),
    );
    this.run = shared.run;
    this.opening = shared.opening;
  }

  override lift<R>(operator?: Operator<unknown, R>): Observable<R> {
    const { shared } = this;
    // A ConnectableObservable borrows its source's `lift`.
    if (!shared) return super.lift(operator);
    const start = (output: AnySubscriber): TeardownLogic => operator!.call(output as Subscriber<R>, this);
    return new Followed(
      shared,
      shared.building ?? this.enters ?? this.stage,
      start,
      this.life,
    ) as Observable<R>;
  }

  passed(): void {
    if (this.leaves) this.leaves.out++;
    if (this.enters) this.enters.in++;
  }

  branch(observable: object, owner: Part): object | undefined {
    const source = observable as Observable<unknown> & { key?: unknown };
    const orphan = 'key' in source && this.orphans.get(owner)?.get(source.key);
    if (orphan) {
      this.orphans.get(owner)!.delete(source.key);
      return orphan.goOnWith(source);
    }
    const branch = new Branch(this, owner, source, (lost) => {
      const orphans = this.orphans.get(owner) ?? new Map<unknown, Branch>();
      this.orphans.set(owner, orphans.set(source.key, lost));
      owner.beforeCompletion = (): void => orphans.forEach((each) => each.complete());
      owner.renewWhenIdle();
    });
    const { run } = this;
    run.killBranch = (cause): boolean => (new Part(branch.followed).kill(cause), true);
    run.later(() => (run.killBranch = undefined));
    return branch.followed;
  }
}

/** A group or a window. Its events go on through an Observable that is followed. */
class Branch {
  readonly followed: Followed;
  readonly #readers = new Set<AnySubscriber>();
  readonly #owner: Part;
  readonly #onLost: (branch: Branch) => void;
  #source: Observable<unknown>;

  constructor(from: Followed, owner: Part, source: Observable<unknown>, onLost: (branch: Branch) => void) {
    this.#owner = owner;
    this.#source = source;
    this.#onLost = onLost;
    const start = (reader: AnySubscriber): TeardownLogic => {
      this.#readers.add(reader);
      this.#connect(reader);
      return () => this.#readers.delete(reader);
    };
    this.followed = new Followed(from.shared, from.stage, start, owner.life, true);
    if ('key' in source) Object.assign(this.followed, { key: source.key });
  }

  goOnWith(source: Observable<unknown>): undefined {
    this.#source = source;
    for (const reader of this.#readers) this.#connect(reader);
  }

  complete(): void {
    for (const reader of this.#readers) reader.complete();
  }

  #connect(reader: AnySubscriber): void {
    const subscription = this.#source.subscribe({
      next: (value) => reader.next(value),
      error: (error) => this.#failed(reader, error),
      complete: () => reader.complete(),
    });
    reader.add(subscription);
  }

  /** An operator gives its error to its groups first. Only one that is on its way to a `catchError` goes on from there. */
  #failed(reader: AnySubscriber, error: unknown): void {
    const { now } = this.#owner.output;
    const isOfEvents = now?.input.onPath;
    if (isOfEvents && now.kind === 'error') return reader.error(error);
    if (isOfEvents && 'key' in this.#source) return this.#onLost(this);
    // A duration's error reaches nothing but its group.
    if ('key' in this.#source) this.followed.run.report({ ticket: undefined }, error);
    reader.complete();
  }
}
