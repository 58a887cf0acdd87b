/*
 * The bus's rules, written as plainly as possible: arrays, scans and no sharing with the product.
 * It has no lending, because its handlers never publish.
 */
import type { Backpressure, Mode } from 'headgate';
import { matches } from '../system/system.js';

export interface Rules {
  pattern: string;
  mode: Mode;
  priority?: number;
  backpressure?: Backpressure;
  keyed?: boolean;
  once?: boolean;
  maxQueued?: number;
  overflow?: 'drop_newest' | 'drop_oldest';
  debounceMs?: number;
  throttleMs?: number;
  timeoutMs?: number;
  retry?: { attempts: number; delayMs: number };
}

export interface Limits {
  slots: number;
  maxBackgroundTasks: number | null;
  maxBacklog: number | null;
}

interface Listener extends Rules {
  id: number;
  removed?: boolean;
  spent?: boolean;
  throttledUntil: number[];
}

interface Delivery {
  /** It has left its window, and its publisher waits no longer. */
  deferred?: boolean;
  name: string;
  listener: Listener;
  key: number;
  /** Unset while it is in a debounce window. */
  entered?: boolean;
  begun?: boolean;
  attempts: number;
  outcome?: string;
}

interface Publish {
  answer: string;
  deliveries: Delivery[];
  /** Those that it waits for. */
  awaited: Delivery[];
  isAnswered?: boolean;
}

export class Model {
  now = 0;
  refused = 0;
  inlineFallbacks = 0;
  /** The name of the delivery, for each call of a handler. */
  readonly calls: string[] = [];
  readonly deliveries: Delivery[] = [];
  readonly publishes: Publish[] = [];
  running: Delivery[] = [];
  waiting: Delivery[] = [];
  shutdown: 'open' | 'draining' | 'drained' | 'cut short' = 'open';
  readonly #listeners: Listener[] = [];
  #unreached = 0;
  #timers: { due: number; fire: () => void; owner?: Delivery }[] = [];

  constructor(readonly limits: Limits) {}

  get unsettled() {
    return this.deliveries.filter(({ outcome }) => !outcome);
  }

  /** The backlog as a share of its limit. Those that a fan-out has yet to reach are in it too. */
  get #load() {
    return (this.unsettled.length + this.#unreached) / (this.limits.maxBacklog ?? Infinity);
  }

  get backgroundTasks() {
    const unfinished = this.publishes.filter(({ isAnswered }) => !isAnswered);
    return unfinished.filter(({ answer }) => answer === 'background').length;
  }

  on(rules: Rules) {
    this.#listeners.push({ ...rules, id: this.#listeners.length, throttledUntil: [] });
  }

  unsubscribe(id: number) {
    const listener = this.#listeners[id]!;
    listener.removed = true;
    for (const one of this.unsettled) {
      if (one.listener === listener && !this.running.includes(one)) this.#settle(one, 'cancelled');
    }
    this.#moveOn();
  }

  publish(topic: string, value: number, background: boolean) {
    const publish: Publish = { answer: this.#answer(background), deliveries: [], awaited: [] };
    const event = this.publishes.push(publish) - 1;
    if (publish.answer === 'BacklogFullError') this.refused++;
    if (publish.answer.endsWith('Error')) return this.#answerPublishes();
    if (background && publish.answer === 'inline') this.inlineFallbacks++;
    const listeners = this.#listeners.filter(
      (one) => !one.removed && !one.spent && matches(one.pattern, topic),
    );
    listeners.sort((a, b) => (b.priority ?? 0) - (a.priority ?? 0));
    for (const [index, listener] of listeners.entries()) {
      const key = listener.keyed ? value % 2 : 0;
      const delivery: Delivery = { name: `L${listener.id} on #${event}`, listener, key, attempts: 0 };
      this.deliveries.push(delivery);
      publish.deliveries.push(delivery);
      this.#unreached = listeners.length - index - 1;
      this.#admit(delivery);
      const slows = publish.answer === 'inline' && this.#load >= 0.5;
      if (listener.debounceMs === undefined || listener.once || slows) publish.awaited.push(delivery);
      this.#moveOn();
    }
    this.#answerPublishes();
  }

  /** A handler's promise settles. */
  finish(name: string, failed: boolean) {
    const delivery = this.running.find((one) => one.name === name);
    if (!delivery) return;
    const { retry, removed } = delivery.listener;
    this.#leaveSlot(delivery);
    if (failed && retry && delivery.attempts < retry.attempts && !removed && !delivery.outcome) {
      this.#after(retry.delayMs, () => delivery.outcome ?? this.waiting.push(delivery));
    } else {
      this.#settle(delivery, failed ? 'failed' : 'handled');
    }
    this.#moveOn();
  }

  advance(ms: number) {
    const until = this.now + ms;
    for (let next; (next = this.#timers.sort((a, b) => a.due - b.due)[0]) && next.due <= until;) {
      this.#timers.shift();
      this.now = next.due;
      next.fire();
      this.#moveOn();
    }
    this.now = until;
  }

  beginShutdown(timeoutMs: number) {
    if (this.shutdown !== 'open') return;
    this.shutdown = 'draining';
    for (const one of this.unsettled.sort((a, b) => a.listener.id - b.listener.id)) {
      if (!one.entered) this.#enter(one);
      this.#moveOn();
    }
    this.#after(timeoutMs, () => {
      if (this.shutdown !== 'draining') return;
      this.shutdown = 'cut short';
      for (const one of this.unsettled) this.#settle(one, 'cancelled');
      this.running = [];
    });
    this.#moveOn();
  }

  #answer(background: boolean) {
    const { maxBackgroundTasks: ceiling } = this.limits;
    const load = this.#load;
    if (this.shutdown !== 'open') return 'BusClosedError';
    if (load >= 1) return 'BacklogFullError';
    return background && (ceiling === null || (this.backgroundTasks < ceiling && load < 0.5))
      ? 'background'
      : 'inline';
  }

  #admit(delivery: Delivery) {
    const { listener, key } = delivery;
    const { backpressure, once, debounceMs, throttleMs, throttledUntil } = listener;
    if (backpressure === 'drop_newest' && this.running.length === this.limits.slots) {
      return this.#settle(delivery, 'backpressureDropped');
    }
    listener.spent = once;
    if (throttleMs !== undefined) {
      if (this.now < (throttledUntil[key] ?? 0)) return this.#settle(delivery, 'throttled');
      throttledUntil[key] = this.now + throttleMs;
    }
    if (debounceMs === undefined || once) return this.#enter(delivery);
    for (const rival of this.#rivals(delivery)) if (!rival.entered) this.#settle(rival, 'debounced');
    this.#after(debounceMs, () => delivery.outcome ?? delivery.entered ?? this.#enter(delivery));
  }

  #enter(delivery: Delivery) {
    const { mode, maxQueued = Infinity, overflow, debounceMs, once } = delivery.listener;
    const line = this.#rivals(delivery).filter(({ entered }) => entered);
    delivery.entered = true;
    delivery.deferred = debounceMs !== undefined && !once && this.#load < 0.75;
    if (mode === 'single' && line.length > 0) this.#settle(delivery, 'suppressed');
    if (mode === 'restart') for (const rival of line) this.#settle(rival, 'cancelled');
    if (line.length > maxQueued)
      this.#settle((overflow === 'drop_oldest' && line[1]) || delivery, 'queueDropped');
  }

  /** Lets through whatever has its turn, hands out the free slots, and notices the end of a drain. */
  #moveOn() {
    for (const one of this.unsettled.filter(({ entered, begun }) => entered && !begun)) {
      if (one.listener.mode === 'queued' && this.#rivals(one).some(({ begun }) => begun)) continue;
      one.begun = true;
      this.waiting.push(one);
    }
    while (this.running.length < this.limits.slots && this.waiting.length > 0)
      this.#start(this.waiting.shift()!);
    if (this.shutdown === 'draining' && this.unsettled.length + this.running.length === 0)
      this.shutdown = 'drained';
    if (this.#unreached === 0) this.#answerPublishes();
  }

  /** While the backlog is high, an inline publish waits for its deferred deliveries too. */
  #answerPublishes() {
    for (const publish of this.publishes) {
      const { answer, awaited, deliveries } = publish;
      const isBraked =
        answer === 'inline' && this.#load >= 0.75 && deliveries.some(({ outcome }) => !outcome);
      publish.isAnswered ||= !isBraked && awaited.every(({ outcome, deferred }) => outcome ?? deferred);
    }
  }

  #start(delivery: Delivery) {
    delivery.attempts++;
    this.running.push(delivery);
    this.calls.push(delivery.name);
    const timeOut = () => {
      this.#leaveSlot(delivery);
      this.#settle(delivery, 'timedOut');
    };
    this.#after(delivery.listener.timeoutMs ?? Infinity, timeOut, delivery);
  }

  #leaveSlot(delivery: Delivery) {
    this.running = this.running.filter((one) => one !== delivery);
    this.#timers = this.#timers.filter(({ owner }) => owner !== delivery);
  }

  #settle(delivery: Delivery, outcome: string) {
    delivery.outcome ??= outcome;
    this.waiting = this.waiting.filter((one) => one !== delivery);
  }

  #rivals(delivery: Delivery) {
    return this.unsettled.filter(
      (one) => one !== delivery && one.listener === delivery.listener && one.key === delivery.key,
    );
  }

  #after(ms: number, fire: () => void, owner?: Delivery) {
    this.#timers.push({ due: this.now + ms, fire, owner });
  }
}
