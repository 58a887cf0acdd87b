import type { Subscription } from 'rxjs';
import { aHandler, check, quote } from '../../support/check.js';
import { BusClosedError } from '../errors.js';
import { checkListenerOptions } from '../options.js';
import type { Publisher } from '../publishing/publisher.js';
import { blockedIn } from './describe.js';
import { Listener } from './listener.js';
import { LOCAL, type Registration } from './registration.js';

/** The listeners of one bus, in order of registration. */
export class Listeners {
  readonly bySubscription = new Map<Subscription, Listener>();
  readonly #publisher: Publisher;
  #count = 0;

  constructor(publisher: Publisher) {
    this.#publisher = publisher;
    publisher.core.closing$.subscribe(() => this.all().forEach((listener) => listener.drain()));
    publisher.core.stallWatch.countBlocked = () => this.all().reduce((sum, one) => sum + blockedIn(one), 0);
  }

  all(): Listener[] {
    return [...this.bySubscription.values()];
  }

  add(call: string, registration: Registration): Subscription {
    const { core } = this.#publisher;
    check(call, 'handler', registration.handler, aHandler);
    checkListenerOptions(call, registration.options);
    if (core.state === 'closed') {
      throw new BusClosedError(
        `Cannot listen to ${quote(registration.patterns.join(', '))}: the bus was shut down`,
      );
    }
    const listener = new Listener(++this.#count, this.#publisher, registration);
    const { subscription } = listener;
    this.bySubscription.set(subscription, listener);
    // Those that a shutdown ends stay listed, so that the final counts can be read.
    subscription.add(() => core.state !== 'closed' && this.bySubscription.delete(subscription));
    listener.start();
    if (!registration.options[LOCAL]) core.join(listener);
    return subscription;
  }
}
