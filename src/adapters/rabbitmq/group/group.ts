import type { ConnectionContext, Depth, QueueDepth } from '../../../broker/adapter.js';
import { RefusedError } from '../../../broker/errors.js';
import { Appender } from '../amqp/appender.js';
import type { Content } from '../amqp/message.js';
import type { Queues } from '../amqp/queues.js';
import type { Queue, Source, Topology } from '../topology.js';
import { Inbox } from './inbox.js';
import { NO_STATE, StateLog, type State } from './state-log.js';

const sum = (counts: readonly (number | undefined)[]): number =>
  counts.reduce<number>((total, count) => total + (count ?? 0), 0);

/** What one connection can do with a group's queues, whether or not it has joined. */
export class Group {
  readonly #appenders = new Map<string, Appender>();
  #log: Promise<StateLog> | undefined;
  #inbox: Promise<Inbox> | undefined;
  #lastTick = 0;

  constructor(
    readonly queues: Queues,
    readonly topology: Topology,
    readonly context: ConnectionContext,
  ) {}

  async declare(): Promise<void> {
    const events = this.topology.queue('events');
    await this.queues.route(events);
    await this.queues.call((channel) => channel.bindQueue(events.name, this.topology.exchange, ''));
  }

  /** Makes the stream if there is none. */
  log(): Promise<StateLog> {
    const { queues, topology, context } = this;
    return (this.#log ??= queues
      .inspect(topology.state)
      .then((found) => new StateLog(queues, topology.state, context).open(!found)));
  }

  inbox(): Promise<Inbox> {
    return (this.#inbox ??= new Inbox(this.queues, this.topology).open(this.context));
  }

  /**
   * The present state. It makes nothing.
   * @param suffices Whether the state that has been pushed to this connection will do, which saves asking.
   */
  async state(suffices?: (state: State) => boolean): Promise<State> {
    const wasOpen = this.#log !== undefined;
    if (!wasOpen && !(await this.queues.inspect(this.topology.state))) return NO_STATE;
    const log = await this.log();
    if (wasOpen && !suffices?.(log.state)) await log.catchUp();
    return log.state;
  }

  async isAlive(member: string): Promise<boolean> {
    return Boolean((await this.queues.inspect(this.topology.inbox(member)))?.consumerCount);
  }

  async liveMembers({ members }: State): Promise<string[]> {
    const ids = Object.keys(members);
    const isAlive = await Promise.all(ids.map((id) => this.isAlive(id)));
    return ids.filter((_, index) => isAlive[index]);
  }

  /** The hold queues of a source. */
  held(source: Source, { sources }: State): Queue[] {
    return Array.from({ length: sources[source] ?? 0 }, (_, index) => this.topology.held(source, index));
  }

  /**
   * Text that sorts after all that this connection has made, and after all that was made under an earlier
   * version of the state. So a new writer of a lane needs no clock to come after the last.
   */
  nextPlace({ version }: StateLog): string {
    this.#lastTick = Math.max(this.#lastTick + 1, Date.now() * 1000);
    return `${version.toString(36).padStart(8, '0')}-${this.#lastTick.toString(36).padStart(11, '0')}`;
  }

  append(queue: Queue, content: Content): Promise<void> {
    let appender = this.#appenders.get(queue.name);
    if (!appender)
      this.#appenders.set(queue.name, (appender = new Appender(this.queues, queue, this.context)));
    return appender.append(content);
  }

  async depth(): Promise<Depth> {
    const { queues, topology } = this;
    if (!(await queues.inspect(topology.queue('events')))) throw this.#missing();
    const state = await this.state();
    const retrying = sum(await this.#oldRetries());
    // In the order in which messages move, so that one that is on its way is not missed.
    const [events, sorted] = [await this.depthOf('events', state), await this.depthOf('sorted', state)];
    return {
      waiting: sum([events.waiting, sorted.waiting]),
      unacknowledged: sum([events.unacknowledged, sorted.unacknowledged]),
      retrying,
      deadLetters: (await queues.length(topology.deadLetters)) ?? 0,
    };
  }

  /** The broker counts only what no consumer has, so the members are asked for the rest. */
  async depthOf(source: Source, state: State): Promise<QueueDepth> {
    if (state.sources[source] === undefined) return { waiting: 0, unacknowledged: 0 };
    const stored = [this.topology.queue(source), ...this.held(source, state)];
    const lengths = await Promise.all(stored.map((queue) => this.queues.length(queue)));
    const members = Object.keys(state.members);
    const taken = members.length > 0 ? await (await this.inbox()).census(members, source) : [];
    return {
      waiting: sum([...lengths, ...taken.map(({ waiting }) => waiting)]),
      unacknowledged: sum(taken.map(({ unacknowledged }) => unacknowledged)),
    };
  }

  async delete(): Promise<void> {
    const { queues, topology } = this;
    const state = await this.state();
    const events = await queues.inspect(topology.queue('events'));
    // What a consumer holds is in no count of the broker's, so the group can look empty.
    if (events?.consumerCount || (await this.liveMembers(state)).length > 0)
      throw new RefusedError(`the group '${topology.group}' has consumers. Stop them first`);
    const log = await this.#log;
    const letters = await queues.inspect(topology.deadLetters);
    if (!events && !log && !letters) throw this.#missing();

    const oldRetries = (await this.#oldRetries()).map((_, tier) => topology.oldRetries(tier)).reverse();
    const sources = (Object.keys(state.sources) as Source[]).flatMap((source) => [
      topology.queue(source),
      ...this.held(source, state),
    ]);
    await log?.close();
    this.#log = undefined;
    // The state lists the others, so it goes last, and a deletion that was cut short can be repeated.
    for (const queue of [...oldRetries, topology.suspects, ...sources, topology.deadLetters, topology.state])
      await queues.delete(queue);
  }

  /** The length of each tier. They have no gaps, so the first that is missing is past the last. */
  async #oldRetries(): Promise<number[]> {
    for (const lengths: number[] = []; ;) {
      const length = await this.queues.length(this.topology.oldRetries(lengths.length));
      if (length === undefined) return lengths;
      lengths.push(length);
    }
  }

  #missing(): Error {
    const { exchange, group } = this.topology;
    return new RefusedError(`the exchange '${exchange}' has no group '${group}'`);
  }
}
