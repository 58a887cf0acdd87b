import { createBus, type Bus, type BusEvent, type BusOptions, type BusWarning } from '../../bus/index.js';
import type { BrokerTransport, ListenerDepth, QueueDepth, TransportOptions } from '../../broker/index.js';

/** Where brokers differ. Each flag that is true adds checks. One that is left out is false. */
export interface TransportCapabilities {
  /** What is published before any group exists is kept. If false, such a publish must reject. */
  keepsEventsWithoutGroup: boolean;
  /** A lone consumer gets one publisher's events in order. If false, that holds for each key only. */
  totalOrder: boolean;
  /** All events of one key go to one process of a group. */
  keyAffinity: boolean;
  /** The broker counts deliveries. No case depends on it: see `keepsFailureCounts` and `isolatesCrashes`. */
  countsDeliveries: boolean;
  /** An acknowledged message never comes again, even while an earlier one is unfinished. */
  individualAcks: boolean;
  /** The group knows its listeners, and each has a lane. The cases for lanes also need `depth`. */
  lanes?: boolean | undefined;
  /** A key that waits holds up no other, however many events are behind it. If false, that ends at `maxHeld`. */
  skipsBlockedKeys?: boolean | undefined;
  /** The count of an event's failures outlasts a crash. If false, it outlasts only a shutdown, and only with lanes. */
  keepsFailureCounts?: boolean | undefined;
  /** A message that kills its process becomes a dead letter. */
  isolatesCrashes?: boolean | undefined;
  /** `depth`, `declareGroup` and `deleteGroup` work. */
  managesGroups?: boolean | undefined;
  /** Transports of one namespace can be in different groups. Unlike the others, it is true if left out. */
  severalGroups?: boolean | undefined;
}

export interface ConformanceOptions {
  /**
   * Makes a transport with these options. Those with the same `namespace` must share their events, and
   * others must not: use it as the name of the stream or topic.
   */
  createTransport: (options: TransportOptions, namespace: string) => BrokerTransport;
  capabilities: TransportCapabilities;
  /** How long a case waits for any one thing. The default is 30 s. */
  timeoutMs?: number | undefined;
}

/** A bus, as one process would have it. */
export interface Member {
  readonly bus: Bus;
  readonly transport: BrokerTransport;
  readonly warnings: BusWarning[];
  /** What `collect` has seen. */
  readonly events: BusEvent[];
}

export const HOUR = 3_600_000;

/** How often a condition is looked at. */
const POLL_MS = 10;

export const range = (length: number): number[] => Array.from({ length }, (_, index) => index);
export const dataOf = (events: BusEvent[]): number[] => events.map(({ data }) => data as number);
export const sorted = (numbers: Iterable<number>): number[] => [...numbers].sort((a, b) => a - b);

export const unique = (numbers: number[]): number[] => sorted(new Set(numbers));
export const never = (): Promise<void> => new Promise(() => {});

export function fail(_after?: unknown): never {
  throw new Error('declined');
}

export function latch(): { opened: Promise<void>; open: () => void } {
  let open!: () => void;
  return { opened: new Promise<void>((resolve) => (open = resolve)), open };
}

export function same(what: string, actual: unknown, expected: unknown): void {
  const [got, wanted] = [JSON.stringify(actual), JSON.stringify(expected)];
  if (got !== wanted)
    throw new Error(`${what}: expected ${wanted?.slice(0, 500)}, got ${got?.slice(0, 500)}`);
}

const sizeOf = ({ waiting = 0, unacknowledged = 0 }: QueueDepth): number => waiting + unacknowledged;

/** The buses of one case, in a namespace of their own. */
export class Scene {
  readonly capabilities: TransportCapabilities;
  /** For a case to end a listener with. */
  readonly stopping = new AbortController();
  readonly #options: ConformanceOptions;
  readonly #namespace = `headgate-conformance-${Math.random().toString(36).slice(2)}`;
  readonly #members: Member[] = [];

  constructor(options: ConformanceOptions) {
    this.capabilities = {
      ...options.capabilities,
      severalGroups: options.capabilities.severalGroups ?? true,
    };
    this.#options = options;
  }

  /** A group's name, made unique, for brokers whose groups do not belong to a topic. */
  group(name: string): string {
    return `${name}-${this.#namespace}`;
  }

  member(options: TransportOptions = {}, busOptions: BusOptions = {}): Member {
    const { createTransport, timeoutMs = 30_000 } = this.#options;
    const patience = { sendTimeoutMs: timeoutMs, connectTimeoutMs: timeoutMs };
    const transport = createTransport(
      { redeliveryDelayMs: 10, ...patience, ...options, group: this.group(options.group ?? 'main') },
      this.#namespace,
    );
    const warnings: BusWarning[] = [];
    const bus = createBus({
      transport,
      onError() {},
      onWarning: (warning) => warnings.push(warning),
      ...busOptions,
    });
    const member = { bus, transport, warnings, events: [] };
    this.#members.push(member);
    return member;
  }

  /** A started member that keeps each event, and then calls `handler`. */
  async collect(options: TransportOptions = {}, handler?: (event: BusEvent) => unknown): Promise<Member> {
    const member = this.member(options);
    member.bus.on(
      '*',
      (event) => {
        member.events.push(event);
        return handler?.(event);
      },
      { name: 'collect' },
    );
    await member.bus.start();
    return member;
  }

  /** Publishes the numbers from 0 up. */
  async publish({ bus }: Member, count: number, key?: (n: number) => string): Promise<void> {
    await Promise.all(range(count).map((n) => bus.publish('number', n, { key: key?.(n) })));
  }

  /** The codes of a member's warnings, each once. */
  warnings({ warnings }: Member): string[] {
    return [...new Set(warnings.map(({ code }) => code))];
  }

  async until(what: string, test: () => unknown): Promise<void> {
    const deadline = Date.now() + (this.#options.timeoutMs ?? 30_000);
    while (!(await test())) {
      if (Date.now() > deadline) {
        const states = this.#members.map(({ transport, warnings }) => [
          transport.stats(),
          warnings.map(String),
        ]);
        throw new Error(`Timed out waiting until ${what}. The members: ${JSON.stringify(states)}`);
      }
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    }
  }

  acknowledged({ transport }: Member, count: number): Promise<void> {
    return this.until(`${count} are acknowledged`, () => transport.stats().acknowledged >= count);
  }

  pausing({ transport }: Member, count: number): Promise<void> {
    return this.until(`${count} wait for a retry`, () => transport.stats().pausing === count);
  }

  /**
   * Waits until a broker that copies events to a `queued` listener's lane has copied all of them. A connection that
   * is lost during a copy repeats the event.
   */
  async copied({ transport }: Member, count: number): Promise<void> {
    if (!this.capabilities.lanes) return;
    await this.until(`none or all of ${count} are in the lane`, async () => {
      const depth = await transport.depth();
      const inLanes = (depth.listeners ?? []).reduce((sum, lane) => sum + sizeOf(lane), 0);
      return inLanes === 0 || (inLanes === count && sizeOf(depth) === count);
    });
  }

  /** Waits until `depth` shows these figures for a listener or, given none, no longer shows the listener. */
  lane({ transport }: Member, name: string, expected: Partial<ListenerDepth> | undefined): Promise<void> {
    return this.until(`the lane of '${name}' is ${JSON.stringify(expected) ?? 'gone'}`, async () => {
      const shown = (await transport.depth()).listeners?.find((listener) => listener.name === name);
      if (!shown || !expected) return shown === expected;
      return Object.entries(expected).every(
        ([figure, value]) => shown[figure as keyof ListenerDepth] === value,
      );
    });
  }

  async end(): Promise<void> {
    await Promise.all(this.#members.map(({ bus }) => bus.shutdown({ timeoutMs: 0 })));
  }
}

export type Cases = Record<string, (scene: Scene) => Promise<void>>;

/** Cases that pass at once on a transport without the flag. */
export function needing(flag: keyof TransportCapabilities, cases: Cases): Cases {
  return Object.fromEntries(
    Object.entries(cases).map(([name, play]) => [
      `${name} (${flag})`,
      async (scene: Scene) => (scene.capabilities[flag] ? play(scene) : undefined),
    ]),
  );
}
