import { createBus, type Activity, type Bus } from 'headgate';
import { faultsOf } from 'headgate/testing';
import { createTransport, type BrokerTransport } from 'headgate/transport';
import { listen, type Host } from './listeners.js';
import { overNetwork, type NetworkWatcher } from './network.js';
import { hasWindow, isShortLived, matches, pipes, restarts, type Fault } from './system.js';
import type { World } from './world.js';

export const GROUP = 'group';

/** One listener's place in a process. The counters let an acknowledgement look back to its message's arrival. */
interface Place {
  remove: AbortController | undefined;
  /** Its stream's loop was left, so events are still owed to it. */
  wasLeft: boolean;
  absences: number;
  /** How often each event has come to it. */
  readonly seen: Map<number, number>;
}

/** One life of one process. It writes down each end of a delivery that frees the group of that event. */
export class Process implements Host, NetworkWatcher {
  readonly bus: Bus;
  readonly transport: BrokerTransport;
  isDead = false;
  #isEnding = false;
  readonly #network: ReturnType<typeof overNetwork>;
  readonly #places: Place[];
  readonly #acknowledgedEarly: number[] = [];

  constructor(
    readonly world: World,
    readonly name: string,
    readonly onGone: () => void,
  ) {
    const { system, clock } = world;
    this.#network = overNetwork(world, this);
    this.transport = createTransport(this.#network, {
      ...system.transport,
      group: GROUP,
      topics: system.listsTopics ? system.listeners.map(({ pattern }) => pattern) : [],
      redeliveryDelayMs: 20,
    });
    this.bus = createBus({
      ...system.bus,
      transport: this.transport,
      scheduler: clock,
      onError() {},
      onWarning: ({ code, cause }) => {
        world.reached.add(code);
        world.note(`${name} warns: ${code}`);
        if (code === 'abandoned') this.#excuseWindows((cause as { data: number }).data);
      },
    });
    this.bus.activity$.subscribe((activity) => this.isDead || this.#record(activity));
    this.#places = system.listeners.map(() => ({
      remove: undefined,
      wasLeft: false,
      absences: 0,
      seen: new Map(),
    }));
    for (const index of this.#places.keys()) this.#listen(index);
    this.bus.start().catch(() => {});
  }

  suffer({ kind, listener }: Fault) {
    const index = listener % this.#places.length;
    if (this.isDead) return;
    this.world.note(`${this.name} suffers: ${kind} (L${index})`);
    this.world.reached.add(kind);
    if (kind === 'crash') this.crash();
    else if (kind === 'disconnect') {
      this.world.isCalm = false;
      faultsOf(this.transport).disconnect();
    } else if (kind === 'rebalance') this.#network.rebalance();
    else if (kind === 'shutdown' || kind === 'hurriedShutdown') this.shutDown(kind === 'shutdown' ? null : 5);
    else {
      const place = this.#places[index]!;
      const { remove } = place;
      if (kind === 'reload') place.remove = undefined;
      remove?.abort();
      if (kind === 'reload') this.#listen(index);
      else if (remove && place.remove === remove) this.#left(index, false);
    }
  }

  crash() {
    if (this.isDead) return;
    this.isDead = true;
    this.world.isCalm = false;
    this.world.note(`${this.name} dies`);
    for (const event of this.#acknowledgedEarly) this.#excuseWindows(event);
    faultsOf(this.transport).crash();
    void this.bus.shutdown({ timeoutMs: 0 });
    if (!this.#isEnding) this.onGone();
    this.#isEnding = true;
  }

  shutDown(timeoutMs: number | null) {
    if (this.#isEnding) return;
    this.#isEnding = true;
    void this.bus.shutdown({ timeoutMs }).then(({ drained }) => {
      this.world.note(`${this.name} has shut down, drained: ${drained}`);
      this.world.isCalm &&= drained;
      this.isDead = true;
      this.onGone();
    });
  }

  saw(event: number, listener: number) {
    const { seen } = this.#places[listener]!;
    seen.set(event, (seen.get(event) ?? 0) + 1);
  }

  received(event: number, isForAll: boolean) {
    const { world } = this;
    const { listeners, listsTopics } = world.system;
    const before = this.#places.map((place) => ({
      absences: place.absences - Number(!place.remove && !place.wasLeft),
      times: place.seen.get(event),
    }));
    return () => {
      if (this.transport.stats().acknowledgedEarly > this.#acknowledgedEarly.length)
        this.#acknowledgedEarly.push(event);
      if (!isForAll) return;
      // A listener that was removed misses what others take, and what the group need not handle.
      for (const [index, { absences, seen }] of this.#places.entries()) {
        const others = listeners.filter((_, other) => other !== index);
        const isMissed = absences > before[index]!.absences && seen.get(event) === before[index]!.times;
        if (isMissed && others.some((other) => !listsTopics || matches(other, world.topics[event]!))) {
          world.fate(event, index).excuse = 'its listener was away';
        }
      }
    };
  }

  #listen(index: number) {
    const place = this.#places[index]!;
    if (this.#isEnding || place.remove) return;
    const remove = (place.remove = new AbortController());
    place.wasLeft = false;
    listen(
      this.world,
      this,
      index,
      remove.signal,
      (wasLeft) => place.remove === remove && this.#left(index, wasLeft),
    );
  }

  #left(index: number, wasLeft: boolean) {
    const place = this.#places[index]!;
    this.world.note(`${this.name} L${index} is gone`);
    place.remove = undefined;
    place.wasLeft = wasLeft;
    if (this.#isEnding) return;
    if (!wasLeft) place.absences++;
    void this.world.sleep(this.world.system.awayMs).then(() => this.#listen(index));
  }

  #excuseWindows(event: number) {
    for (const [index, plan] of this.world.system.listeners.entries()) {
      if (hasWindow(plan)) this.world.fate(event, index).excuse = 'it was acknowledged early';
    }
  }

  #record({ listener, eventId, outcome }: Activity) {
    const { world } = this;
    const [index, event] = [Number(listener.slice(1)), Number(eventId)];
    const plan = world.system.listeners[index]!;
    const fate = world.fate(event, index);
    const { seen } = this.#places[index]!;
    world.note(`${this.name} ${listener} ${event} is ${outcome}`);
    world.reached.add(outcome);
    if (outcome === 'handled') fate.succeeded = true;
    else if (outcome === 'failed' || outcome === 'timedOut') fate.failures++;
    else if (outcome === 'backpressureDropped') fate.excuse = outcome;
    // One part of an event may fill the line, so that the other is dropped.
    else if (outcome === 'queueDropped' && pipes(plan, 'split') && seen.size === 1) fate.lostPart = true;
    // An event is dropped in favour of another, and never on account of itself.
    else if (seen.size > 1 && (outcome !== 'cancelled' || restarts(plan) || isShortLived(plan)))
      fate.excuse = outcome;
  }
}
