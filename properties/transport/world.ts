import { VirtualClock } from 'headgate/testing';
import { MemoryBroker } from 'headgate/memory';
import { matches, type Fault, type System } from './system.js';

export const TROUBLE_MS = 3000;

/** What flows through a pipe: the parts of events that a value stands for. Each `split` adds a digit to a part's name. */
export type Value = { event: number; part: string }[];

/** What became of one event at one listener, in all processes. */
export class Fate {
  runs = 0;
  failures = 0;
  /** A handler has failed on it with no other event beside it. */
  hasFailedAlone = false;
  /** The parts of the event that a handler ran to the end. Only `split` makes more than one. */
  readonly finished = new Set<string>();
  /** The parts that the listener had a cause to drop, with all that would have come of them. */
  readonly droppable = new Set<string>();
  /** The bus counted it as handled. */
  succeeded = false;
  ranAfterSuccess = false;
  /** When a handler first ran it to the end. */
  finishedAt: number | undefined;
  /** The broker has a dead letter for it. */
  isDead = false;
  /** Why it need not be handled. */
  excuse: string | undefined;
}

export interface Published {
  readonly topic: string;
  readonly key: string | undefined;
  readonly time: number;
  /** The listeners that some process had started with, on a pattern that fits. */
  readonly knownTo: ReadonlySet<number>;
}

/** What the processes of one run share: the clock, the broker, and the record of what happened. */
export class World {
  readonly clock = new VirtualClock();
  readonly broker = new MemoryBroker();
  /** Each event, by its number. */
  readonly events: Published[] = [];
  /** For each listener, the patterns with which a process has started. */
  readonly known: Set<string>[];
  /** The listeners that some process has removed by choice. */
  readonly removed = new Set<number>();
  /** Those, and the ones that a process has replaced at once. The old copy's handler may then overlap the new one's. */
  readonly reloaded = new Set<number>();
  /** For each listener and key: the event whose handler last ran to its end, and the handler that runs now. */
  readonly lines = new Map<string, { last?: number; running?: { event: number; isOver(): boolean } }>();
  readonly confirmed = new Set<number>();
  /** For the message of a failure. */
  readonly log: string[] = [];
  /** Rules that were seen to break on the way. */
  readonly complaints: string[] = [];
  /** What this run came across. */
  readonly reached = new Set<string>();
  /** There has been no crash, lost connection or timed-out shutdown. */
  isCalm = true;
  /** The faults are over, and listeners no longer end by themselves. */
  isMended = false;
  strike: (fault: Fault) => void = () => {};
  readonly #fates = new Map<string, Fate>();
  #steps = 0;
  #calls = 0;

  constructor(readonly system: System) {
    this.known = system.listeners.map(() => new Set());
  }

  /** Pauses and outages are over. */
  get isClear() {
    return this.clock.now() >= TROUBLE_MS;
  }

  line(listener: number, key: string) {
    const id = `${listener} ${key}`;
    if (!this.lines.has(id)) this.lines.set(id, {});
    return this.lines.get(id)!;
  }

  fate(event: number, listener: number) {
    const key = `${event} ${listener}`;
    if (!this.#fates.has(key)) this.#fates.set(key, new Fate());
    return this.#fates.get(key)!;
  }

  note(text: string) {
    this.log.push(`${this.clock.now()} ${text}`);
  }

  /** A point at which a fault can strike. */
  step(text: string) {
    const step = this.#steps++;
    this.note(`[${step}] ${text}`);
    for (const fault of this.system.faults) if (fault.step === step && !this.isMended) this.strike(fault);
  }

  sleep(ms: number) {
    return new Promise<void>((resolve) => (ms > 0 ? this.clock.schedule(() => resolve(), ms) : resolve()));
  }

  /** One way between a process and the broker. */
  travel() {
    const { latencies } = this.system.broker;
    return this.sleep(latencies[this.#calls++ % latencies.length]!);
  }

  async publish(
    bus: { publish(topic: string, data: number, options: { id: string; key?: string }): Promise<unknown> },
    topic: string,
    key?: string,
  ) {
    const knownTo = new Set([...this.known.keys()].filter((index) => matches(this.known[index]!, topic)));
    const event = this.events.push({ topic, key, time: this.clock.now(), knownTo }) - 1;
    await bus.publish(topic, event, { id: String(event), key });
    this.confirmed.add(event);
  }
}
