import type { BusEvent } from '../../../bus/events.js';
import type { Passage } from '../../../bus/feed/passage.js';
import { Alarm } from '../../../support/alarm.js';
import type { BrokerContext } from '../../context.js';
import { newestFirst, type Message, type Part } from '../message.js';
import type { Recipient } from '../listeners/recipient.js';

/** After a reconnection, a message that has not come back in this time has gone to another process. */
const WAIT_MS = 10_000;

/** What became of an event here, when its message went back to the broker unacknowledged. */
export interface Trace {
  readonly listener: number;
  readonly source: string | undefined;
  /** That of its part. A listener may have two copies of an event, and each leaves a trace of its own. */
  readonly sequence: number;
  /** Set while the bus still has it. */
  readonly part: Part | undefined;
  readonly isDone: boolean;
  readonly failures: number;
  readonly passage: Passage | undefined;
}

/** By event id. They belong to the bus, since what one relay of an outbox gives back comes again through the next. */
const tracesByBus = /* @__PURE__ */ new WeakMap<object, Map<string, Trace[]>>();

/** For the test kit, whose one bus may stand for several processes: the chosen events are new to these listeners again. */
export function forgetTraces(bus: object, isChosen: (eventId: string, listener: number) => boolean): void {
  const byId = tracesByBus.get(bus) ?? new Map<string, Trace[]>();
  for (const [id, traces] of byId) {
    const left = traces.filter(({ listener }) => !isChosen(id, listener));
    if (left.length > 0) byId.set(id, left);
    else byId.delete(id);
  }
}

/**
 * Recognises the events that come back to this process, so that none is taken for new.
 *
 * When a connection is lost, a plain listener gives up what it has not begun. A flow cannot: its `scan` has
 * counted the event, and its `distinct` would swallow it. So a flow's events stay where they are, adrift, and
 * stop short of the handler until their messages have come back.
 */
export class Returning {
  readonly #context: BrokerContext;
  readonly #traces: Map<string, Trace[]>;
  readonly #adrift = new Set<Part>();
  readonly #alarm: Alarm;
  readonly #resume: (part: Part) => void;

  /**
   * @param bus Any object that lasts as long as the bus does.
   * @param resume Lets a part go on that is no longer adrift.
   */
  constructor(context: BrokerContext, bus: object, resume: (part: Part) => void) {
    this.#context = context;
    this.#resume = resume;
    this.#traces = tracesByBus.get(bus) ?? new Map<string, Trace[]>();
    tracesByBus.set(bus, this.#traces);
    this.#alarm = new Alarm(context.clock, () => this.#stopWaiting());
  }

  has({ id }: BusEvent): boolean {
    return this.#traces.size > 0 && this.#traces.has(id);
  }

  /** Whether the message would cost the listener nothing, since it has it already or has finished it. */
  awaits({ event: { id, source } }: Message, { fed }: Recipient): boolean {
    return (
      this.#traces
        .get(id)
        ?.some(
          (trace) => trace.listener === fed.id && trace.source === source && (trace.part ?? trace.isDone),
        ) ?? false
    );
  }

  /** These messages were out when their connection ended. */
  lose(messages: readonly Message[]): void {
    this.#alarm.clear();
    const parts = messages.flatMap((message) => message.parts);
    for (const part of parts) {
      part.isMoving = false;
      this.remember(part);
      if (!part.isLive || !part.recipient.fed.isFlow) continue;
      part.recipient.move(part, 'adrift');
      this.#adrift.add(part);
      part.handover.suspend();
    }
    for (const part of newestFirst(parts)) {
      if (part.isLive && part.state !== 'adrift') part.handover.withdraw(hasClaim(part) ? 'all' : 'waiting');
    }
  }

  /** The process is in its group again, or one more of its messages has come back. */
  keepWaiting(): void {
    this.#alarm.clear();
    if (this.#adrift.size > 0) this.#alarm.ringBy(this.#context.clock.now() + WAIT_MS);
  }

  /** Notes how far the part has come, in case its message comes back here. */
  remember(part: Part): void {
    const { message, recipient, state, failures, isLive, sequence } = part;
    const { id, source } = message.event;
    const { fed } = recipient;
    if (!isLive && this.#adrift.delete(part) && this.#adrift.size === 0) this.#alarm.clear();
    // Another process may repeat the events before it, and then it must be repeated too. A flow's state forbids that.
    const isDone = state === 'done' && (fed.isFlow || !hasClaim(part));
    const others = this.#traces
      .get(id)
      ?.filter((trace) => trace.listener !== fed.id || trace.sequence !== sequence);
    const { passage } = part.handover;
    const trace = {
      listener: fed.id,
      source,
      sequence,
      part: isLive ? part : undefined,
      isDone,
      failures,
      passage,
    };
    this.#traces.set(
      id,
      [trace, ...(others ?? [])].sort((a, b) => rank(a) - rank(b)),
    );
    if (!isLive) this.#forgetOldest();
  }

  /** Returns what is known of the message for this listener, once. */
  take({ event: { id, source }, note }: Message, { fed }: Recipient): Trace | undefined {
    const traces = this.#traces.get(id);
    const at = traces?.findIndex((trace) => trace.listener === fed.id && trace.source === source) ?? -1;
    if (at < 0) return undefined;
    const [trace] = traces!.splice(at, 1) as [Trace];
    if (traces!.length === 0) this.#traces.delete(id);
    if (trace.part && this.#adrift.delete(trace.part)) this.keepWaiting();
    return note.replayed && !trace.part ? undefined : trace;
  }

  /** Gives up what is adrift. The broker has all of it. */
  withdraw(): void {
    this.#alarm.clear();
    for (const { handover } of newestFirst(this.#adrift)) handover.withdraw('waiting');
  }

  /** To go on makes a duplicate at worst, unless it breaks a key's order. */
  #stopWaiting(): void {
    const parts = [...this.#adrift];
    this.#adrift.clear();
    for (const { handover } of newestFirst(parts.filter(hasClaim))) handover.withdraw('all');
    for (const part of parts) if (part.isLive) this.#resume(part);
  }

  /** Most of what another process takes never comes back. */
  #forgetOldest(): void {
    const { prefetch, maxHeld } = this.#context.settings;
    if (this.#traces.size <= this.#adrift.size + 4 * (prefetch + maxHeld)) return;
    for (const [id, traces] of this.#traces) {
      if (this.#traces.size <= this.#adrift.size + 2 * (prefetch + maxHeld)) return;
      if (!traces.some(({ part }) => part)) this.#traces.delete(id);
    }
  }
}

/** Of an event's copies only one may come back. It must stand for one that is unfinished, at best one that the bus has. */
const rank = ({ part, isDone }: Trace): number => (part ? 0 : isDone ? 2 : 1);

/** Whether it may run only while this process has its key. */
const hasClaim = ({ recipient, message }: Part): boolean =>
  recipient.ordered === true && message.event.key !== undefined;
