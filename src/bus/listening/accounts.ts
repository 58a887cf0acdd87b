import { withStage } from '../../engine/flow-stage.js';
import { isFailure, type Outcome } from '../../engine/outcome.js';
import { reportTo } from '../../support/report.js';
import type { Core } from '../core.js';
import type { ErrorHook } from '../options.js';
import type { Activity, DeliveryIdentity, ListenerIdentity, OutcomeCounts } from '../stats.js';
import type { Delivery, Recipient } from './delivery.js';

/** Records are extended in place: on Node 20, a spread followed by more members is many times slower. */
export function withApp<T extends object>({ app }: ListenerIdentity, record: T): T & { app?: string } {
  return app ? Object.assign(record, { app }) : record;
}

export function identify({ recipient: { identity }, publication: { event } }: Delivery): DeliveryIdentity {
  return withApp(identity, {
    listener: identity.name,
    listenerId: identity.id,
    topic: event.topic,
    eventId: event.id,
  });
}

/** Counts one listener's deliveries, and tells of each outcome: the publisher, `activity$` and `onError`. */
export class Accounts implements Recipient {
  readonly outcomes: OutcomeCounts = {};
  receivedCount = 0;
  pending = 0;
  readonly #core: Core;
  readonly #onError: ErrorHook | undefined;

  constructor(
    readonly identity: ListenerIdentity,
    core: Core,
    onError: ErrorHook | undefined,
  ) {
    this.#core = core;
    this.#onError = onError ?? core.settings.onError;
  }

  get backlogShare(): number {
    const { size, limit } = this.#core.backlog;
    return size / limit;
  }

  received({ publication }: Delivery): void {
    this.receivedCount++;
    this.pending++;
    this.#core.backlog.add(1);
    publication.addDelivery();
  }

  settled(delivery: Delivery, outcome: Outcome): void {
    const core = this.#core;
    const { publication, ending } = delivery;
    this.pending--;
    this.outcomes[outcome] = (this.outcomes[outcome] ?? 0) + 1;
    core.outcomes[outcome] = (core.outcomes[outcome] ?? 0) + 1;
    core.backlog.add(-1);
    if (delivery.deferred) publication.releaseDeferred();
    else publication.settle(this.identity.name, outcome, ending.error);

    if (core.activity.observed)
      withStage(undefined, () => core.activity.next(this.#activity(delivery, outcome)));
    if (isFailure(outcome)) this.report(delivery, ending.error, ending.restarted);
    core.workEnded();
  }

  /** Calls the hook in the publisher's async context, since whoever is on the stack may be a stranger. */
  report({ publication: { event, scope } }: Delivery, error: unknown, restarted?: boolean): void {
    const { name } = this.identity;
    const source = withApp(this.identity, { listener: name, event, ...(restarted && { restarted }) });
    const label = `'${name}' failed on '${event.topic}'${restarted ? ', and its operators start again with no state' : ''}`;
    withStage(undefined, () =>
      this.#core.ambient.enter(scope, undefined, () => reportTo(this.#onError, error, source, label)),
    );
  }

  #activity(delivery: Delivery, outcome: Outcome): Activity {
    const { clock } = this.#core.runner;
    const now = clock.now();
    const { since = now, retried, attempts = 0, error } = delivery.ending;
    const activity = identify(delivery) as Activity;
    activity.outcome = outcome;
    activity.time = clock.scheduler.now();
    activity.waitMs = Math.round((retried?.since ?? since) - delivery.publication.acceptedAt);
    activity.runMs = Math.round((retried?.runMs ?? 0) + now - since);
    activity.attempts = attempts;
    if (isFailure(outcome)) activity.error = error;
    return activity;
  }
}
