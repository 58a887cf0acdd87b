import { Subscription } from 'rxjs';
import type { Tally } from '../../engine/tally.js';
import type { Member } from '../core.js';
import { internalsOf } from '../internals.js';
import { Listener } from '../listening/listener.js';
import type { Target } from '../routing/fan-out.js';
import { keepFailure } from './failure.js';
import { ListenerHandover, type Feeder } from './handover.js';
import { givesWay, Leaders } from './leaders.js';
import { canSplit, split } from './split.js';
import type { FedListener, Feed, FeedWatcher } from './types.js';

/** @param host A bus, or the `TransportHost` that a transport is attached with. */
export function openFeed<Tag>(host: object, watcher: FeedWatcher<Tag>): Feed<Tag> {
  const { publisher } = internalsOf(host);
  const { core } = publisher;
  const open = new Subscription();
  const listeners = new Set<FedListener>();
  const byTarget = new Map<Target, Fed>();
  const leaders = new Leaders();
  const feeder: Feeder<Tag> = {
    watcher,
    offer: (job, failure, again) => keepFailure(watcher, job, failure, again),
    leads: (...place) => leaders.set(...place),
    givesWay,
    canSplit,
    split,
  };
  let observers = 0;

  function add(member: Member, isNew: boolean): void {
    if (!(member instanceof Listener)) {
      observers++;
      return whenEnded(member.subscription, () => observers--);
    }
    if (member.routed.closed) return;
    const fed = new Fed(member);
    listeners.add(fed);
    byTarget.set(member, fed);
    if (isNew) watcher.joined(fed);
    whenEnded(member.routed, () => {
      listeners.delete(fed);
      byTarget.delete(member);
      watcher.left(fed, !member.isAbsent && core.state !== 'closed');
    });
  }

  function whenEnded(subscription: Subscription, tell: () => void): void {
    const link = new Subscription(() => {
      if (open.closed) return;
      tell();
      watcher.changed();
    });
    open.add(link);
    subscription.add(link);
  }

  for (const member of core.members) add(member, false);
  open.add(core.joined$.subscribe((member) => (add(member, true), watcher.changed())));
  open.add(core.workEnded$.subscribe(() => watcher.changed()));

  return {
    listeners,
    match(topic) {
      const matching: FedListener[] = [];
      for (const target of core.router.match(topic)) {
        const fed = byTarget.get(target);
        if (fed) matching.push(fed);
      }
      return matching;
    },
    get isObserved() {
      return observers > 0;
    },
    get isFull() {
      return core.backlog.full;
    },
    handover: (listener, tag, options) =>
      new ListenerHandover(listener, (listener as Fed).target, tag, feeder, options),
    deliver(event, handovers, toObservers) {
      const targets = handovers as readonly ListenerHandover<Tag>[];
      const watching = toObservers ? core.router.match(event.topic).filter(isObserver) : [];
      publisher.inject(event, undefined, watching.length > 0 ? [...watching, ...targets] : targets);
    },
    close: () => open.unsubscribe(),
  };
}

const isObserver = (target: Target): boolean => !(target instanceof Listener);

class Fed implements FedListener {
  readonly id: number;
  readonly name: string;
  readonly app: string | undefined;
  readonly patterns: readonly string[];
  readonly options: FedListener['options'];

  constructor(readonly target: Listener) {
    ({ id: this.id, name: this.name, app: this.app } = target.accounts.identity);
    this.patterns = target.patterns;
    this.options = target.options;
  }

  get code(): string {
    return String(this.target.handler);
  }

  get isFlow(): boolean {
    return !!this.target.pipe;
  }

  get isPaused(): boolean {
    return this.target.paused;
  }

  get waiting(): number {
    const { tallies, pipe } = this.target;
    let sum = waitingIn(tallies);
    for (const stage of pipe?.stages ?? []) sum += waitingIn(stage.tallies.values());
    return sum;
  }
}

function waitingIn(tallies: Iterable<Tally>): number {
  let sum = 0;
  for (const { reason, size } of tallies) if (reason && reason !== 'retry') sum += size;
  return sum;
}
