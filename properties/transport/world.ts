import { VirtualClock } from 'headgate/testing';
import { MemoryBroker } from 'headgate/memory';
import type { Fault, System } from './system.js';

/** What became of one event at one listener, in all processes. */
export class Fate {
  runs = 0;
  failures = 0;
  /** The parts of the event that a handler ran to the end. Only `split` makes more than one. */
  readonly finished = new Set<number>();
  /** The bus counted it as handled. */
  succeeded = false;
  ranAfterSuccess = false;
  /** The bus counted a part of it as dropped from a full line. */
  lostPart = false;
  /** Why it need not be handled. */
  excuse: string | undefined;
}

/** What the processes of one run share: the clock, the broker, and the record of what happened. */
export class World {
  readonly clock = new VirtualClock();
  readonly broker = new MemoryBroker();
  /** The topic of each event, by its number. */
  readonly topics: string[] = [];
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

  constructor(readonly system: System) {}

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
    bus: { publish(topic: string, data: number, options: { id: string }): Promise<unknown> },
    topic: string,
  ) {
    const event = this.topics.push(topic) - 1;
    await bus.publish(topic, event, { id: String(event) });
    this.confirmed.add(event);
  }
}
