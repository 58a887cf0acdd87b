import { sleep, type ListenContext } from '../../operators/context.js';
import type { Run } from '../../operators/run.js';
import type { AnyEvents, Topic } from '../events.js';
import type { PublishOptions } from '../options.js';
import type { Receipt } from '../publishing/publication.js';
import type { Publisher } from '../publishing/publisher.js';

export type Publish<Events = AnyEvents> = <Name extends Topic<Events>>(
  topic: Name,
  data: Events[Name],
  options?: PublishOptions,
) => Promise<Receipt>;

/** The second argument of a handler. Its members may be destructured. */
export interface HandlerContext<Events = AnyEvents> extends ListenContext {
  /** Publishes as this handler, which lends its slot to the work that it waits for. Safe to await anywhere. */
  readonly publish: Publish<Events>;
}

/** Builds each member only when it is read. As a subclass of `RunContext` it made a delivery a tenth slower. */
export class BusContext implements HandlerContext {
  readonly #run: Run;
  readonly #publisher: Publisher;

  constructor(run: Run, publisher: Publisher) {
    this.#run = run;
    this.#publisher = publisher;
  }

  get signal(): AbortSignal {
    return this.#run.signal;
  }

  get sleep(): HandlerContext['sleep'] {
    return (ms) => sleep(this.#run, ms);
  }

  get publish(): Publish {
    return (topic, data, options) => this.#publisher.publish(topic, data, { options, run: this.#run });
  }
}
