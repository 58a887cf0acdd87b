import { BacklogFullError } from '../../engine/errors.js';
import type { Run } from '../../operators/run.js';
import { aName, check, checkOptions } from '../../support/check.js';
import type { Core } from '../core.js';
import { BusClosedError } from '../errors.js';
import type { BusEvent } from '../events.js';
import { createIds } from './ids.js';
import { publishRules, type PublishOptions } from '../options.js';
import { emptyReceipt, Publication, type Receipt } from './publication.js';
import { TaskTracker } from './task-tracker.js';
import type { TransportLink } from '../transport-link.js';

/** Who publishes, and how. */
export interface PublishRequest {
  readonly options: PublishOptions | undefined;
  /** The handler that publishes. Once it has ended, it counts as an outsider. */
  readonly run: Run | undefined;
  /** Called once an accepted event has nothing left to do on this bus. */
  readonly onEnded?: () => void;
}

/** Decides whether an event is taken, and whether its publisher waits. It is the same for every transport. */
export class Publisher {
  readonly tasks: TaskTracker;
  readonly link: TransportLink | undefined;
  inlineFallbacks = 0;
  refused = 0;
  readonly #core: Core;
  readonly #nextId = createIds();
  readonly #finishTask = (): void => this.tasks.finish();

  constructor(core: Core) {
    const { maxBackgroundTasks, scheduler, transport } = core.settings;
    this.#core = core;
    this.tasks = new TaskTracker(maxBackgroundTasks);
    this.link = transport?.attach({
      scheduler,
      warn: (warning) => core.warn(warning),
      receive: (event) =>
        new Promise((resolve) => {
          const scope = core.ambient?.capture();
          core.fanOut.dispatch(new Publication(event, scheduler.now(), scope, undefined, resolve, undefined));
        }),
    });
  }

  /** `accept`, with a refusal as a rejection. */
  publish(topic: string, data: unknown, request: PublishRequest): Promise<Receipt> {
    try {
      return this.accept(topic, data, request);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** Publishes, or throws at once. */
  accept(topic: string, data: unknown, request: PublishRequest): Promise<Receipt> {
    check('publish', 'topic', topic, aName);
    if (request.options !== undefined) checkOptions('publish', request.options, publishRules);
    const { interceptor } = this.#core.settings;
    const event = this.createEvent(topic, data);
    return interceptor
      ? interceptor.publish(event, () => this.#admit(event, request))
      : this.#admit(event, request);
  }

  createEvent(topic: string, data: unknown): BusEvent {
    return { topic, data, id: this.#nextId(), time: this.#core.settings.scheduler.now() };
  }

  #admit(event: BusEvent, request: PublishRequest): Promise<Receipt> {
    const { backlog, state } = this.#core;
    const inHandler = request.run?.active;
    if (state === 'closed' || (state === 'closing' && !inHandler)) {
      throw new BusClosedError(`Cannot publish '${event.topic}': the bus was shut down`);
    }
    if (backlog.size >= (inHandler ? 2 : 1) * backlog.limit) {
      this.refused++;
      throw new BacklogFullError(
        `Cannot publish '${event.topic}': the backlog is ${backlog.size}, and maxBacklog is ${backlog.limit}. ` +
          'Await publishes, or raise the limit',
      );
    }

    const wanted = request.options?.background === true;
    const background = wanted && this.#hasHeadroom();
    const receipt = this.link ? this.#send(this.link, event, request, background) : undefined;
    if (wanted && !background) this.inlineFallbacks++;
    return receipt ?? this.#deliver(event, request, background);
  }

  /** At half the backlog an awaiting producer is slowed, well before it could be refused. */
  #hasHeadroom(): boolean {
    const { backlog } = this.#core;
    return this.tasks.maxPending === null || (!this.tasks.atCapacity && backlog.size * 2 < backlog.limit);
  }

  #deliver(event: BusEvent, { run, onEnded }: PublishRequest, background: boolean): Promise<Receipt> {
    const { ambient, fanOut } = this.#core;
    let answer: (receipt: Receipt) => void = this.#finishTask;
    const receipt = background ? this.#startTask() : new Promise<Receipt>((resolve) => (answer = resolve));
    const waiter = !background && run?.active ? run.asWaiter() : undefined;
    fanOut.dispatch(new Publication(event, event.time, ambient?.capture(), waiter, answer, onEnded));
    return receipt;
  }

  /** The publisher waits for the broker alone, never for a slot, so a handler has nothing to lend. */
  #send(
    link: TransportLink,
    event: BusEvent,
    request: PublishRequest,
    background: boolean,
  ): Promise<Receipt> {
    const core = this.#core;
    const confirmed = link.send(event, { key: request.options?.key, background });
    const end = (): void => {
      if (background) this.tasks.finish();
      core.backlog.size--;
      request.onEnded?.();
      core.eased();
    };
    core.backlog.size++;
    confirmed.then(end, end);
    return background ? this.#startTask() : confirmed.then(() => emptyReceipt('inline'));
  }

  #startTask(): Promise<Receipt> {
    this.tasks.start();
    return Promise.resolve(emptyReceipt('background'));
  }
}
