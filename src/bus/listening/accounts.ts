import type { Hold } from '../../engine/job.js';
import { ABANDONED, isFailure, type Ending, type Outcome, type OutcomeCounts } from '../../engine/outcome.js';
import { quote } from '../../support/check.js';
import { reportTo } from '../../support/report.js';
import type { Core } from '../core.js';
import type { Backlog } from '../lifecycle/backlog.js';
import type { ErrorHook } from '../options.js';
import type { Activity, DeliveryIdentity, ListenerIdentity } from '../stats.js';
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

/** Counts one listener's deliveries, and tells `activity$` and `onError` of each outcome. */
export class Accounts implements Recipient {
  readonly backlog: Backlog;
  readonly outcomes: OutcomeCounts = {};
  receivedCount = 0;
  pending = 0;
  /** Its deliveries that may be waiting for a later event. */
  stalled = 0;
  readonly #core: Core;
  readonly #onError: ErrorHook | undefined;

  constructor(
    readonly identity: ListenerIdentity,
    core: Core,
    onError: ErrorHook | undefined,
  ) {
    this.backlog = core.backlog;
    this.#core = core;
    this.#onError = onError ?? core.settings.onError;
  }

  received(): void {
    this.receivedCount++;
    this.pending++;
  }

  count(delivery: Delivery, ending: Ending): void {
    const core = this.#core;
    const outcome = ending.outcome ?? 'suppressed';
    this.pending--;
    addTo(this.outcomes, outcome);
    addTo(core.outcomes, outcome);
    if (ending.error === ABANDONED && core.state === 'closing') core.abandoned++;
    if (core.activity.observed) core.activity.next(this.#activity(delivery, ending, outcome));
    if (isFailure(outcome)) this.report(delivery, ending.error, ending.restarted);
  }

  ended(): void {
    this.#core.workEnded();
  }

  held(before: Hold | undefined, now: Hold | undefined): void {
    const { held } = this.backlog;
    if (before) held[before]--;
    if (now) held[now]++;
    this.stalled += Number(!!now && now !== 'window') - Number(!!before && before !== 'window');
  }

  /** Calls the hook in the publisher's async context, since whoever is on the stack may be a stranger. */
  report({ publication: { event, scope } }: Delivery, error: unknown, restarted?: boolean): void {
    const { ambient, errorLog } = this.#core;
    const { id, name } = this.identity;
    const source = withApp(this.identity, { listener: name, event, ...(restarted && { restarted }) });
    const label = `${quote(name)} failed on ${quote(event.topic)}${restarted ? ', and a part of its pipe starts again' : ''}`;
    const hook = this.#onError;
    if (hook) ambient.enter(scope, undefined, () => reportTo(hook, error, source, label));
    else errorLog.print(`${id}`, label, error);
  }

  #activity(delivery: Delivery, ending: Ending, outcome: Outcome): Activity {
    const { clock } = this.#core.runner;
    const now = clock.now();
    const { since = now, retried, attempts = 0, error } = ending;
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

function addTo(counts: OutcomeCounts, outcome: Outcome): void {
  counts[outcome] = (counts[outcome] ?? 0) + 1;
}
