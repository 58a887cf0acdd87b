import type { Attempt } from '../../engine/attempt.js';
import { sleep, type ListenContext } from '../../engine/context.js';
import type { Ticket } from '../../engine/job.js';
import type { AnyEvents, BusEvent, Topic, VoidTopic } from '../events.js';
import type { PublishOptions } from '../options.js';
import type { Receipt } from '../publishing/publication.js';
import type { Publisher } from '../publishing/publisher.js';
import { eventsOf } from './delivery.js';

/** A topic whose data is `void` needs no second argument. */
export type Publish<Events = AnyEvents> = ([VoidTopic<Events>] extends [never]
  ? unknown
  : <Name extends Topic<Events>>(topic: Name & VoidTopic<Events>, ...nothing: never[]) => Promise<Receipt>) &
  (<Name extends Topic<Events>>(
    topic: Name,
    data: Events[Name],
    options?: PublishOptions,
  ) => Promise<Receipt>);

/** The second argument of a handler. Its members may be destructured, but a spread does not copy them. */
export declare abstract class HandlerContext<Events = AnyEvents, Event = BusEvent> extends ListenContext {
  /** Publishes as this handler, which lends its slot to the work that it waits for. Safe to await anywhere. */
  abstract get publish(): Publish<Events>;
  /** The events behind the handler's value: one, those of a batch, or none for a value from a timer. */
  abstract get events(): readonly Event[];
}

/** Builds each member only when it is read. */
export class BusContext implements HandlerContext {
  readonly #call: Attempt;
  readonly #ticket: Ticket;
  readonly #publisher: Publisher;

  constructor(
    call: Attempt,
    readonly attempt: number,
    ticket: Ticket,
    publisher: Publisher,
  ) {
    this.#call = call;
    this.#ticket = ticket;
    this.#publisher = publisher;
  }

  get signal(): AbortSignal {
    return this.#call.signal;
  }

  get events(): BusEvent[] {
    return eventsOf(this.#ticket);
  }

  get sleep(): HandlerContext['sleep'] {
    return (ms) => sleep(this.#call, this.#publisher.core.runner, ms);
  }

  get publish(): Publish {
    return (topic, data, options) => this.#publisher.publish(topic, data, options, this.#call);
  }
}
