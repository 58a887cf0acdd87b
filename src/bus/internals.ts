import type { Observable, Subscription } from 'rxjs';
import type { Attempt } from '../engine/attempt.js';
import type { Hold, Job, Ticket } from '../engine/job.js';
import type { FairSemaphore } from '../engine/slots/semaphore.js';
import type { BusWarning } from './errors.js';
import type { BusEvent } from './events.js';
import { INTERNALS } from './internals-key.js';
import type { Shutdown } from './lifecycle/shutdown.js';
import { anyCaller } from './listening/ambient.js';
import { causeOf, deliveriesOf, firstDelivery, type Delivery } from './listening/delivery.js';
import type { Listener } from './listening/listener.js';
import type { Listeners } from './listening/listeners.js';
import type { Publisher } from './publishing/publisher.js';
import type { Receipt } from './publishing/publication.js';
import type { BusTransport } from './transport-link.js';

/** One call of a handler that has not ended. */
export interface RunningWork {
  /** The same for as long as the call lasts. */
  readonly token: object;
  readonly listener: { readonly id: number; readonly name: string };
  /** `Infinity` for none. */
  readonly timeoutMs: number;
  /** It has a publish or a `ctx.sleep` that has not returned. */
  readonly waitsOnBus: boolean;
  timeOut(): void;
}

/** All that apps, adapters, the test kit and the command line need of a bus, beyond what users get. */
export interface BusInternals {
  readonly state: 'open' | 'closing' | 'closed';
  readonly backlog: {
    readonly size: number;
    readonly limit: number;
    readonly full: boolean;
    readonly held: Readonly<Record<Hold, number>>;
  };
  readonly isIdle: boolean;
  /** For what feeds the bus from outside, as a broker or a bridge does. */
  readonly publisher: Publisher;
  readonly semaphore: FairSemaphore;
  readonly transport: BusTransport | undefined;
  /** The token of the handler that the calling code runs within, where the platform can tell. */
  readonly caller: object | undefined;
  readonly workEnded$: Observable<unknown>;
  /** Emits when shutdown begins. */
  readonly closing$: Observable<unknown>;
  runningWork(): RunningWork[];
  warn(warning: BusWarning): void;
  /** Publishes in the background, as an outsider. A refusal is thrown at once. */
  offer(topic: string, data: unknown): Promise<Receipt>;
  /**
   * Takes a new event through the whole pipeline of the one listener that `subscription` stands for.
   * Nobody else sees it, and it is never refused. It does nothing once the listener or the bus has ended.
   * Otherwise it calls `onEnded` when the delivery has settled, or has come to nothing.
   */
  deliverTo(subscription: Subscription, topic: string, data: unknown, onEnded?: () => void): void;
  /** Gives an event to one listener, if its patterns match, and says whether they do. It is never refused. */
  redeliver(subscription: Subscription, event: BusEvent): boolean;
  /**
   * The events that a listener holds, with no work under way or done for them, oldest first. Left out are a broker's,
   * which come again by themselves, and those that their publisher can cancel.
   */
  waitingEvents(subscription: Subscription): BusEvent[];
  /** Fans out the events that were put off to give way to timers and I/O. */
  catchUp(): void;
  /** Makes the batches of a flow emit what they hold. Its windows run on. */
  endBatches(subscription: Subscription): void;
  /** Cancels a listener's deliveries that wait, also for a retry. The listener stays. */
  cancelWaiting(subscription: Subscription): void;
  /** Puts the running handlers of ended listeners with the same app and name under this one's mode and limits. */
  adoptRunning(subscription: Subscription): void;
  /** Unsubscribes, and also aborts the listener's running handlers, which are `cancelled`. */
  cancel(subscription: Subscription): void;
  /** Unsubscribes a listener that is expected back, so that a broker keeps its events. */
  retire(subscription: Subscription): void;
  /** Ends a shutdown's drain, as its timeout does. */
  abortDrain(): void;
}

/** What a bus keeps under `INTERNALS`. The rest is built here, so that a bundle with only the bus leaves it out. */
interface Parts {
  readonly publisher: Publisher;
  readonly listeners: Listeners;
  readonly shutdown: Shutdown;
}

/** False for a stand-in that has only the public members. */
export const hasInternals = (bus: object): bus is { [INTERNALS]: Parts } =>
  !!(bus as { [INTERNALS]?: Parts } | undefined)?.[INTERNALS];

export function internalsOf(bus: object): BusInternals {
  if (!hasInternals(bus)) throw new TypeError('bus must be made by createBus');
  const { publisher, listeners, shutdown } = bus[INTERNALS];
  const { core } = publisher;
  return {
    get state() {
      return core.state;
    },
    get isIdle() {
      return core.isIdle;
    },
    get caller() {
      return core.ambient.caller;
    },
    publisher,
    backlog: core.backlog,
    semaphore: core.semaphore,
    transport: core.settings.transport,
    workEnded$: core.workEnded$,
    closing$: core.closing$,
    runningWork: () =>
      [core.runner, core.projects].flatMap((runner) =>
        runner.attempts.toArray().flatMap((attempt) => {
          const { job, timeoutMs, hold, sleeps } = attempt;
          if (!job?.ticket) return [];
          const listener = firstDelivery(job.ticket).recipient.identity;
          return {
            token: attempt,
            listener,
            timeoutMs,
            waitsOnBus: !!hold?.publishes || sleeps > 0,
            timeOut: () => runner.timeOut(attempt),
          };
        }),
      ),
    warn: (warning) => core.warn(warning),
    offer: (topic, data) => publisher.accept(topic, data, { options: { background: true } }),
    deliverTo(subscription, topic, data, onEnded) {
      const listener = listeners.bySubscription.get(subscription);
      if (listener && core.state === 'open')
        publisher.inject(publisher.createEvent(topic, data), undefined, [listener], onEnded);
    },
    redeliver(subscription, event) {
      const listener = listeners.bySubscription.get(subscription);
      if (!listener || !core.router.match(event.topic).includes(listener)) return false;
      publisher.inject(event, undefined, [listener]);
      return true;
    },
    waitingEvents(subscription) {
      const listener = listeners.bySubscription.get(subscription);
      return listener ? waitingIn(listener) : [];
    },
    catchUp: () => core.fanOut.catchUp(),
    endBatches: (subscription) => listeners.bySubscription.get(subscription)?.pipe?.endBatches(),
    cancelWaiting: (subscription) =>
      listeners.bySubscription.get(subscription)?.cancel((job) => job.running && job.attempts > 0),
    adoptRunning(subscription) {
      const listener = listeners.bySubscription.get(subscription);
      const own = listener?.accounts.identity;
      for (const attempt of core.runner.attempts.toArray()) {
        const other = attempt.job?.owner!.closed && firstDelivery(attempt.job.ticket!).recipient.identity;
        if (other && other.name === own?.name && other.app === own.app) adopt(listener!, attempt);
      }
    },
    cancel(subscription) {
      const listener = listeners.bySubscription.get(subscription);
      subscription.unsubscribe();
      listener?.close();
    },
    retire(subscription) {
      const listener = listeners.bySubscription.get(subscription);
      if (listener) listener.isAbsent = true;
      subscription.unsubscribe();
    },
    abortDrain: () => shutdown.giveUp(),
  };
}

function waitingIn({ jobs, pipe }: Listener): BusEvent[] {
  const all = [...jobs.toArray(), ...(pipe?.jobs ?? [])];
  const behind = (some: Job[]): Set<Delivery> =>
    new Set(some.flatMap(({ ticket }) => (ticket ? deliveriesOf(ticket) : [])));
  const begun = behind(all.filter(({ running }) => running));
  return [...behind(all)]
    .filter((delivery) => !begun.has(delivery) && !delivery.ending.outcome && !(delivery as Ticket).offer)
    .map(({ publication }) => publication)
    .filter(({ invented, signal }) => !invented && !signal)
    .sort((a, b) => a.acceptedAt - b.acceptedAt)
    .map(({ event }) => event);
}

/** Gives another listener's running job a place in this one's lines, until it ends. */
function adopt(listener: Listener, { job, hold }: Attempt): void {
  const { group } = job!;
  // Steps are set up from the last to the first.
  for (const seat of [...(listener.seats ?? [])].reverse()) seat(job!);
  if (!hold) return;
  // The circle test must see that whoever stands in these lines waits for it.
  if (group) group.holds--;
  if (job!.group) job!.group.holds++;
  hold.stoppedWaiting();
}

/** The event whose handler, on any bus, the calling code runs within, where the platform can tell. */
export function currentCause(): BusEvent | undefined {
  const ticket = (anyCaller() as Attempt | undefined)?.job?.ticket;
  return ticket && causeOf(ticket);
}

/** `bus.observe`, for a tool that only looks on. It gives the bus no reason to take messages from a broker. */
export const watch = (bus: { observe: unknown }, pattern: string): Observable<BusEvent> =>
  (bus.observe as (pattern: string, passive: symbol) => Observable<BusEvent>)(pattern, INTERNALS);
