import { createBus, type Activity, type Bus } from 'headgate';
import { faultsOf } from 'headgate/testing';
import { createTransport, type BrokerTransport } from 'headgate/transport';
import type { Drops } from './drops.js';
import { listen, type Host } from './listeners.js';
import { GROUP, overNetwork, type NetworkWatcher } from './network.js';
import { isShortLived, patternsOf, type Fault, type Version } from './system.js';
import type { World } from './world.js';

/** One listener's place in a process. */
interface Place {
  remove: AbortController | undefined;
  /** The events that have come to it. */
  readonly seen: Set<number>;
  /** Those that have come to it since this process last took them from the group's queue. */
  readonly taken: Set<number>;
  /** One for each time that it was registered. */
  readonly copies: Drops[];
}

/** One life of one process. */
export class Process implements Host, NetworkWatcher {
  readonly bus: Bus;
  readonly transport: BrokerTransport;
  isDead = false;
  #isStarted = false;
  #isEnding = false;
  readonly #network: ReturnType<typeof overNetwork>;
  readonly #places: Place[];

  constructor(
    readonly world: World,
    readonly name: string,
    readonly version: Version,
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
      onWarning: ({ code }) => {
        world.reached.add(code);
        world.note(`${name} warns: ${code}`);
      },
    });
    this.bus.activity$.subscribe((activity) => this.isDead || this.#record(activity));
    this.#places = system.listeners.map(() => ({
      remove: undefined,
      seen: new Set(),
      taken: new Set(),
      copies: [],
    }));
    for (const index of this.#places.keys()) this.#listen(index);
    world.note(`${name} has the ${version} version`);
    this.bus.start().then(
      () => {
        world.note(`${name} has started`);
        this.#isStarted = true;
        for (const [index, plan] of system.listeners.entries())
          for (const pattern of patternsOf(plan, version)) world.known[index]!.add(pattern);
      },
      () => {},
    );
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
    else if (kind === 'shutdown' || kind === 'deploy') this.shutDown(null);
    else if (kind === 'hurriedShutdown') this.shutDown(5);
    else {
      const place = this.#places[index]!;
      const { remove } = place;
      this.world.reloaded.add(index);
      if (kind === 'reload') place.remove = undefined;
      for (const drops of place.copies) drops.excuseRest();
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
    const { seen, taken } = this.#places[listener]!;
    taken.add(event);
    // A listener that ends by itself loses what it had taken besides.
    if (seen.add(event).size > 1 && isShortLived(this.world.system.listeners[listener]!))
      for (const other of seen) this.world.fate(other, listener).droppable.add('');
  }

  add(listener: number, drops: Drops) {
    this.#places[listener]!.copies.push(drops);
  }

  get isSaturated() {
    const watches = this.#places.flatMap(({ copies }) => copies.map(({ options }) => options));
    return watches.reduce((sum, { size }) => sum + size, 0) >= this.world.system.bus.maxConcurrentDispatches;
  }

  receives(event: number) {
    for (const { taken } of this.#places) taken.delete(event);
  }

  connectionWith(event: number) {
    return this.#network.connectionWith(event);
  }

  /** A listener that was removed by choice misses what is acknowledged without it. */
  acknowledges(event: number) {
    for (const index of this.world.removed) {
      if (!this.#places[index]!.taken.has(event))
        this.world.fate(event, index).excuse = 'its listener was removed';
    }
  }

  #listen(index: number) {
    const place = this.#places[index]!;
    if (this.#isEnding || place.remove) return;
    const remove = (place.remove = new AbortController());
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
    if (this.#isEnding) return;
    // What a listener had in hand is kept for it only if the group knew it, and it may have come back too lately for that.
    if (!wasLeft && (!this.#isStarted || this.world.removed.has(index)))
      for (const event of place.seen) this.world.fate(event, index).excuse = 'its listener was short-lived';
    if (!wasLeft) this.world.removed.add(index);
    void this.world.sleep(this.world.system.awayMs).then(() => this.#listen(index));
  }

  #record({ listener, eventId, outcome }: Activity) {
    const { world } = this;
    if (world.system.areNamesakes) return;
    const [index, event] = [parseInt(listener.slice(1), 10), Number(eventId)];
    const fate = world.fate(event, index);
    const { copies } = this.#places[index]!;
    world.note(`${this.name} ${listener} ${event} is ${outcome}`);
    world.reached.add(outcome);
    if (outcome === 'handled') fate.succeeded = true;
    if (outcome === 'failed' || outcome === 'timedOut') {
      fate.failures++;
      for (const drops of copies) drops.fail(event);
    } else if (outcome !== 'cancelled') copies.at(-1)!.options.forget(event);
  }
}
