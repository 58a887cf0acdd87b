import { noop } from 'rxjs';
import type { Attempt } from '../../engine/attempt.js';
import type { Job } from '../../engine/job.js';
import { SlotHold, Wait, type Caller } from '../../engine/slots/lending.js';
import { aName, check, checkOptions, quote } from '../../support/check.js';
import type { Core } from '../core.js';
import { BusClosedError } from '../errors.js';
import type { BusEvent } from '../events.js';
import { INTERNALS } from '../internals-key.js';
import { causeOf, firstDelivery } from '../listening/delivery.js';
import { publishRules, type PublishOptions } from '../options.js';
import type { Target } from '../routing/fan-out.js';
import type { TransportHost, TransportLink } from '../transport-link.js';
import { whenAwaited } from './awaited.js';
import { createIds } from './ids.js';
import { emptyReceipt, Publication, type Receipt } from './publication.js';
import { TaskTracker } from './task-tracker.js';

/** Who publishes, and how. */
export interface PublishRequest {
  readonly options: PublishOptions | undefined;
  /** Set when a handler publishes. Once that has ended, it counts as an outsider. */
  readonly wait?: Wait | undefined;
  /** It comes from a handler that has ended, and that the rest of its listener's line may still be waiting for. */
  readonly isLate?: boolean;
  /** Called once an accepted event has nothing left to do on this bus. */
  readonly onEnded?: (() => void) | undefined;
}

/** Decides whether an event is taken, and whether its publisher waits. It is the same for every transport. */
export class Publisher {
  readonly tasks: TaskTracker;
  readonly link: TransportLink | undefined;
  inlineFallbacks = 0;
  refused = 0;
  readonly #nextId = createIds();
  readonly #finishTask = (): void => this.tasks.finish();

  constructor(readonly core: Core) {
    const { maxBackgroundTasks, scheduler, transport } = core.settings;
    this.tasks = new TaskTracker(maxBackgroundTasks);
    this.link = transport?.attach({
      scheduler,
      warn: (warning) => core.warn(warning),
      [INTERNALS]: { publisher: this },
    } as TransportHost);
    if (this.link) core.links.add(this.link);
  }

  /** `accept`, for the handler of `caller` or for an outsider, with a refusal as a rejection. */
  publish(
    topic: string,
    data: unknown,
    options: PublishOptions | undefined,
    caller: Caller | undefined,
  ): Promise<Receipt> {
    try {
      if (!caller?.job) return this.accept(topic, data, { options, isLate: !!caller });
      return this.asHandler(caller, (wait) => this.accept(topic, data, { options, wait }));
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** Has a running handler wait for what `publish` publishes, and lend its slot for that when it may. */
  asHandler<T>(caller: Caller, publish: (wait: Wait) => Promise<T>): Promise<T> {
    const { semaphore } = this.core;
    const hold = (caller.hold ??= new SlotHold(caller.job, caller.semaphore));
    const wait = new Wait(hold, caller.semaphore === semaphore && !hold.lender);
    const result = publish(wait);
    // Work in a pipe has no slot of the bus to lend.
    if (wait.lends || (caller as Partial<Attempt>).supervisor !== this.core.runner) return result;
    // Not within `then`, or a chain of handlers that each return their publish would run on one stack.
    return whenAwaited(result, () => void Promise.resolve().then(() => wait.startLending()));
  }

  /** Publishes, or throws at once. */
  accept(topic: string, data: unknown, request: PublishRequest): Promise<Receipt> {
    const { options, wait } = request;
    check('publish', 'topic', topic, aName);
    const event = this.createEvent(topic, data);
    if (options !== undefined) applyOptions(event, options);
    const { interceptor, settings } = this.core;
    if (!interceptor) return this.#admit(event, request);
    const ticket = ticketOf(wait);
    const cause = ticket && causeOf(ticket);
    return interceptor.publish(event, () => this.#admit(event, request), {
      cause,
      signal: options?.signal,
      destination: settings.transport?.destination,
    });
  }

  createEvent(topic: string, data: unknown): BusEvent {
    return { topic, data, id: this.#nextId(), time: this.core.settings.scheduler.now() };
  }

  /** Stands in for the publish of a flow's value that belongs to no event. */
  invent(topic: string, data: unknown): Publication {
    const publication = new Publication(
      this.createEvent(topic, data),
      this.core.runner.clock.now(),
      undefined,
      noop,
    );
    publication.invented = true;
    return publication;
  }

  /**
   * Whether an outsider may publish. While deliveries wait for a later event, one that is not for their listeners
   * may be that very event, so it has a quarter more room.
   */
  hasRoomFor(topic: string): boolean {
    const { backlog, router } = this.core;
    return (
      !backlog.full ||
      (backlog.isStalled &&
        backlog.size < backlog.limit * 1.25 &&
        !router.match(topic).some(({ isStalled }) => isStalled))
    );
  }

  /** Fans out an event that nobody has published here. It is never refused. */
  inject(
    event: BusEvent,
    answer: (receipt: Receipt) => void = noop,
    targets?: readonly Target[],
    onEnded?: () => void,
  ): void {
    this.core.fanOut.dispatch(Object.assign(this.#publication(event, answer), { onEnded }), targets);
  }

  #admit(event: BusEvent, request: PublishRequest): Promise<Receipt> {
    const { backlog, state } = this.core;
    const inHandler = request.wait?.hold.job;
    // What an operator such as `tap` publishes for an event is part of the drain.
    if (state === 'closed' || (state === 'closing' && !inHandler && !this.core.activeFlow?.ticket)) {
      throw new BusClosedError(`Cannot publish ${quote(event.topic)}: the bus was shut down`);
    }
    if (inHandler ? backlog.size >= 2 * backlog.limit : !this.hasRoomFor(event.topic)) {
      this.refused++;
      throw backlog.refusal(event.topic);
    }

    const wanted = request.options?.background === true;
    const background = wanted && this.#hasHeadroom();
    const receipt = this.link ? this.#send(this.link, event, request, background) : undefined;
    if (wanted && !background) this.inlineFallbacks++;
    return receipt ?? this.#deliver(event, request, background);
  }

  #hasHeadroom(): boolean {
    return this.tasks.maxPending === null || (!this.tasks.atCapacity && !this.core.backlog.halfFull);
  }

  #deliver(
    event: BusEvent,
    { options, wait, isLate, onEnded }: PublishRequest,
    background: boolean,
  ): Promise<Receipt> {
    let answer: (receipt: Receipt) => void = this.#finishTask;
    const receipt = background ? this.#startTask() : new Promise<Receipt>((resolve) => (answer = resolve));
    const publication = this.#publication(event, answer);
    publication.signal = options?.signal;
    publication.onEnded = onEnded;
    const cause = ticketOf(wait);
    if (cause) publication.follow(firstDelivery(cause).publication);
    if (!background && wait?.hold.job) publication.awaitBy(wait);
    else if (!background) publication.awaitOutside(isLate ? undefined : this.core.backlog);
    if (!wait && (isLate || this.core.ambient.isInHandlersWake)) this.core.fanOut.comesLate();
    this.core.fanOut.dispatch(publication);
    return receipt;
  }

  #publication(event: BusEvent, answer: (receipt: Receipt) => void): Publication {
    const { runner, ambient } = this.core;
    return new Publication(event, runner.clock.now(), ambient.capture(), answer);
  }

  /** The publisher waits for the broker alone, never for a slot, so a handler has nothing to lend. */
  #send(
    link: TransportLink,
    event: BusEvent,
    request: PublishRequest,
    background: boolean,
  ): Promise<Receipt> {
    const { core } = this;
    const confirmed = link.send(event, { background });
    const end = (): void => {
      if (background) this.tasks.finish();
      core.backlog.add(-1);
      request.onEnded?.();
      core.workEnded();
    };
    core.backlog.add(1);
    if (background) {
      confirmed.then(end, end);
      return this.#startTask();
    }
    return confirmed.then(
      () => (end(), emptyReceipt('inline')),
      (error: unknown) => (end(), Promise.reject(error)),
    );
  }

  #startTask(): Promise<Receipt> {
    this.tasks.start();
    return Promise.resolve(emptyReceipt('background'));
  }
}

const ticketOf = (wait: Wait | undefined): Job['ticket'] => (wait?.hold.job as Job | undefined)?.ticket;

function applyOptions(
  event: { -readonly [Name in keyof BusEvent]: BusEvent[Name] },
  options: PublishOptions,
): void {
  checkOptions('publish', options, publishRules);
  const { id = event.id, time = event.time, source, key, extensions } = options;
  event.id = id;
  event.time = time;
  if (source) event.source = source;
  if (key) event.key = key;
  // A copy, because an interceptor may add to it.
  if (extensions) event.extensions = { ...extensions };
}
