import { createBus, type Bus, type BusEvent, type ShutdownResult } from 'headgate';
import { Driver, type Schedule } from './driver.js';
import { hasStage, type Action, type Message, type System } from './system.js';
import {
  outcomeOf,
  type Actor,
  type Attempt,
  type Delivery,
  type Entry,
  type Events,
  type Member,
  type Sent,
} from './trace.js';

export interface WorldOptions {
  /** Handlers call `bus.publish`, and the bus must tell who they are. Otherwise they call `ctx.publish`. */
  ambient?: boolean;
  /** Leaves `observe` and `activity$` alone, as most programs do. The trace then has no outcomes. */
  unobserved?: boolean;
  /** Gives every listener a `where`, to learn the instant at which it is reached. */
  watchReach?: boolean;
  stallWarningMs?: number;
  /** Handlers stop publishing once there are this many events. It keeps a system cheap. The default is 24. */
  maxEvents?: number;
  /** Called at each entry of the trace, as it happens. It throws to fail the run. */
  watch?: (entry: Entry, world: World) => void;
}

/** A system as it runs: a real bus, and the trace of what was seen of it through its public API. */
export class World {
  readonly bus: Bus<Events>;
  readonly driver: Driver;
  readonly members: Member[];
  readonly trace: Entry[] = [];
  readonly events: Sent[] = [];
  readonly deliveries: Delivery[] = [];
  /** The attempts whose scripts have not ended. */
  readonly live = new Set<Attempt>();
  /** Objects, so that a test can tell whether the bus still refers to them. */
  readonly keys: object[] = [{}, {}];
  /** The limit now, and the highest that it has been. */
  slots: number;
  mostSlots: number;
  reportedErrors = 0;
  unfinishedClients = 0;
  /** The `project`s whose scripts have not ended. */
  projects = 0;
  closing?: { at: number; timeoutMs: number | null; result?: ShutdownResult };
  /** The first error of `watch`. Were it thrown on the spot, the bus would take it for a handler's. */
  violation: unknown;
  readonly #removers = new Map<Member, () => void>();

  constructor(
    readonly system: System,
    schedule: Schedule,
    readonly options: WorldOptions,
    readonly attach: (world: World, member: Member) => () => void,
  ) {
    this.driver = new Driver(schedule);
    this.slots = this.mostSlots = system.slots;
    this.members = system.listeners.map((spec, index) => ({ name: `L${index}`, spec, passed: [] }));
    this.bus = createBus<Events>({
      maxConcurrentDispatches: system.slots,
      maxBackgroundTasks: system.maxBackgroundTasks,
      maxBacklog: system.maxBacklog,
      // A default timeout would end every deadlock, and so hide it.
      handlerTimeoutMs: null,
      stallWarningMs: options.stallWarningMs ?? null,
      ambientContext: options.ambient ?? false,
      scheduler: this.driver.clock,
      onError: () => this.reportedErrors++,
      onWarning: () => {},
    });
    if (!options.unobserved) this.#observe();
  }

  #observe() {
    const byId = new Map<string, number>();
    this.bus.observe('*').subscribe(({ id, data }) => {
      byId.set(id, data.seq);
      this.note({ is: 'fanning out', event: data });
    });
    this.bus.activity$.subscribe((activity) => {
      const member = this.members.find(({ name }) => name === activity.listener);
      if (!member) return;
      const event = this.events[byId.get(activity.eventId) ?? -1];
      if (!event) {
        this.violation ??= new Error(`${member.name} settled an event that observe() has not seen`);
        return;
      }
      const delivery = this.#delivery(member, event);
      delivery.outcomes.push(activity);
      delivery.settledAt = this.trace.length;
      this.note({ is: 'settled', delivery });
    });
  }

  note(entry: Entry) {
    this.trace.push(entry);
    this.check(() => this.options.watch?.(entry, this));
  }

  check(test: () => void) {
    try {
      if (!this.violation) test();
    } catch (error) {
      this.violation = error;
    }
  }

  subscribe(member: Member) {
    if (member.addedAt !== undefined || this.closing) return;
    member.addedAt = this.trace.length;
    this.note({ is: 'added', member });
    this.#removers.set(member, this.attach(this, member));
  }

  unsubscribe(member: Member) {
    if (member.addedAt === undefined) return;
    this.removed(member);
    this.#removers.get(member)?.();
  }

  removed(member: Member) {
    if (member.removedAt !== undefined) return;
    member.removedAt = this.trace.length;
    this.note({ is: 'removed', member });
  }

  /** Returns a promise that never rejects, or nothing if the chain must end here. */
  publish(
    actor: Actor,
    { topic, value }: Message,
    { background, wait, abort }: Extract<Action, { do: 'publish' }>,
    line: string,
  ) {
    const { attempt: by, cause } = actor;
    const depth = cause ? cause.depth + 1 : 0;
    const seq = this.events.length;
    if (cause && (depth > this.system.depth || seq >= (this.options.maxEvents ?? 24))) return undefined;
    const [path, at] = [`${actor.path}/${line}`, this.trace.length];
    const event: Sent = { topic, value, seq, path, depth, by, background, at, deliveries: new Map() };
    this.events.push(event);
    this.note({ is: 'publishing', event });
    by?.waitsFor.add(event);
    const answer = (result: Sent['result']) => {
      event.result = result;
      by?.waitsFor.delete(event);
      this.note({ is: 'answered', event });
    };
    const options = abort
      ? { background, signal: this.#abortLater(event) }
      : background
        ? { background }
        : undefined;
    const published = actor.publish(topic, event, options);
    // The bus takes a call of the promise's own `then` to mean that the publish is awaited.
    return wait === 'never'
      ? Promise.prototype.then.call(published, answer, answer)
      : published.then(answer, answer);
  }

  #abortLater(event: Sent) {
    const controller = new AbortController();
    void this.driver.step().then(() => {
      event.aborted = true;
      this.note({ is: 'aborted', event });
      controller.abort(null);
    });
    return controller.signal;
  }

  resize(slots: number) {
    this.slots = slots;
    this.mostSlots = Math.max(this.mostSlots, slots);
    this.note({ is: 'resized', slots });
    this.bus.setSlots(slots);
  }

  shutdown(timeoutMs: number | null) {
    if (this.closing) return;
    const closing: World['closing'] = (this.closing = { at: this.trace.length, timeoutMs });
    this.note({ is: 'shutting down' });
    void this.bus.shutdown({ timeoutMs }).then((result) => {
      closing.result = result;
      this.note({ is: 'shut down', result });
    });
  }

  reached(member: Member, event: Sent) {
    if (member.removedAt !== undefined) return;
    const delivery = this.#delivery(member, event);
    delivery.reachedAt = this.trace.length;
    this.note({ is: 'reached', delivery });
  }

  started(member: Member, events: readonly BusEvent<Sent>[]) {
    const { id, data } = events[0]!;
    const delivery = this.#delivery(member, data);
    const time = this.driver.clock.now();
    const attempt: Attempt = { delivery, eventId: id, at: this.trace.length, time, waitsFor: new Set() };
    for (const event of events) this.#delivery(member, event.data).attempts.push(attempt);
    this.live.add(attempt);
    this.note({ is: 'started', attempt });
    return attempt;
  }

  ended(attempt: Attempt, how: Attempt['ended']) {
    if (!this.live.delete(attempt)) return;
    attempt.ended = how;
    attempt.endedAt = this.trace.length;
    this.note({ is: 'ended', attempt });
  }

  /** The bus's own record of an attempt, for as long as that holds a slot. */
  holding({ delivery: { member }, eventId, time }: Attempt) {
    // An event's second value may be running after its first has timed out.
    const isIt = (since: number) => since === time || !hasStage(member.spec, 'twice');
    return this.bus
      .running()
      .findLast((run) => run.eventId === eventId && run.listener === member.name && isIt(run.since));
  }

  /** Counted from the handlers' side, without asking the bus: those that it has not given up on. */
  unfinished() {
    return [...this.live].filter(({ delivery, time }) => {
      const { timeoutMs = Infinity, kind } = delivery.member.spec;
      const timedOut =
        this.driver.clock.now() >= time + timeoutMs ||
        (kind === 'stream' && outcomeOf(delivery) === 'timedOut');
      const stopped = this.closing?.result || (kind === 'stream' && outcomeOf(delivery) === 'cancelled');
      return !timedOut && !stopped;
    });
  }

  slotsTaken(kind: 'shared' | 'reserved') {
    return this.bus.running().filter((run) => !run.borrowed && !!run.reserved === (kind === 'reserved'))
      .length;
  }

  #delivery(member: Member, event: Sent) {
    let delivery = event.deliveries.get(member);
    if (!delivery) {
      event.deliveries.set(member, (delivery = { member, event, attempts: [], outcomes: [] }));
      this.deliveries.push(delivery);
    }
    return delivery;
  }
}
