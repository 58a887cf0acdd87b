import type { Backpressure, Mode, RateLimit, RetryOptions } from 'headgate';

/** An event to publish. `value` is all that keys, predicates and throws look at. */
export interface Message {
  topic: string;
  value: number;
}

/** One line of a script. Handlers and outside clients run the same kind of script. */
export type Action =
  /** Waits for I/O, which ends when the scheduler says so. */
  | { do: 'step' }
  | { do: 'sleep'; ms: number }
  /** `abort` gives each publish a signal, which aborts when the scheduler says so. */
  | {
      do: 'publish';
      messages: Message[];
      wait: 'each' | 'all' | 'never';
      background: boolean;
      abort?: boolean;
    }
  | { do: 'throw'; when: 'always' | 'first attempt' | 'odd value' | 'permanently' }
  | { do: 'resize'; slots: number }
  | { do: 'subscribe' | 'unsubscribe'; listener: number }
  | { do: 'shutdown'; timeoutMs: number | null };

/** One operator of a flow. A `nested` one stands under `groupBy`. */
export type StageSpec = { nested?: boolean } & (
  | { op: 'scan' | 'twice' | 'even value' | 'throws on 1' }
  | { op: 'batch'; size: number; ms: number }
  | { op: 'debounce'; ms: number; maxWaitMs?: number }
  | { op: 'throttle'; ms: number; trailing: boolean }
  | { op: 'gate'; slots: number; script: Action[] }
  | { op: 'mode'; mode: Mode; script: Action[] }
  /** RxJS's twin of that mode: `mergeMap`, `exhaustMap`, `switchMap` or `concatMap`. */
  | { op: 'flatten'; mode: Mode; script: Action[] }
  | { op: 'delay' | 'debounceTime' | 'auditTime' | 'buffer'; ms: number }
);

export interface ListenerSpec {
  pattern: string;
  pipe?: StageSpec[];
  /** `plain` returns a promise only if its script waits. `stream` is the body of a `for await` loop. */
  kind: 'async' | 'plain' | 'observable' | 'stream';
  mode: Mode;
  script: Action[];
  priority?: number;
  backpressure?: Backpressure;
  where?: 'even value' | 'throws on 3';
  key?: 'parity' | 'throws on 2';
  maxQueued?: number;
  overflow?: 'drop_newest' | 'drop_oldest';
  debounceMs?: number;
  throttleMs?: number;
  once?: boolean;
  concurrency?: number;
  keyConcurrency?: number;
  rateLimit?: RateLimit;
  keyRateLimit?: RateLimit;
  /** How often its `pauseWhile` changes. With an odd number it begins paused, so it never ends so. */
  pauses?: number;
  reservedSlots?: number;
  detached?: boolean;
  timeoutMs?: number;
  retry?: RetryOptions;
  /** Its handler stops at the first wait after an abort. Others carry on regardless. */
  heedsSignal?: boolean;
  hookThrows?: boolean;
  /** Something done from a callback, which the bus calls in the middle of its own work. */
  reaction?: { from: 'where' | 'onError' | 'abort'; action: Action };
  /** It is added by a `subscribe` action, if at all. */
  late?: boolean;
}

/** A bus, its listeners, and the outside clients that drive it. It is plain data, so it prints and shrinks. */
export interface System {
  slots: number;
  maxBackgroundTasks: number | null;
  maxBacklog: number | null;
  /** How many handlers a chain of publishes may pass through. This is what makes every chain end. */
  depth: number;
  listeners: ListenerSpec[];
  clients: Action[][];
}

export const matches = (pattern: string, topic: string) =>
  pattern.endsWith('*') ? topic.startsWith(pattern.slice(0, -1)) : pattern === topic;

/** What a listener's `where` and `key` make of a value. */
export function verdict({ where, key }: ListenerSpec, value: number) {
  if (where === 'even value' && value % 2 === 1) return 'rejected';
  if ((where === 'throws on 3' && value === 3) || (key === 'throws on 2' && value === 2)) return 'throws';
  return 'accepted';
}

export const keyOf = ({ key }: ListenerSpec, value: number) => (key ? value % 2 : 0);

export const hasAborts = ({ listeners, clients }: System) =>
  [...clients, ...listeners.map(({ script }) => script)].flat().some((action) => 'abort' in action);

export const hasLimit = (spec: ListenerSpec) =>
  !!(spec.concurrency ?? spec.keyConcurrency ?? spec.rateLimit ?? spec.keyRateLimit);

export const hasStage = ({ pipe = [] }: ListenerSpec, ...ops: StageSpec['op'][]) =>
  pipe.some(({ op }) => ops.includes(op));

const hasMode = ({ pipe = [], mode }: ListenerSpec, wanted: Mode) =>
  mode === wanted || pipe.some((stage) => 'mode' in stage && stage.mode === wanted);

/** RxJS's own operators keep values in it under a timer. */
export const hasStockTimer = (spec: ListenerSpec) => hasStage(spec, 'debounceTime', 'auditTime', 'buffer');

/** Its deliveries can be held for something whose end the bus cannot foresee. */
export const canStall = (spec: ListenerSpec) =>
  hasStockTimer(spec) || hasStage(spec, 'flatten', 'delay') || !!spec.pauses;

/** Whether a delivery can fail in the pipe. */
const pipeCanFail = (spec: ListenerSpec) =>
  hasStage(spec, 'throws on 1') ||
  !!spec.pipe?.some((stage) => 'script' in stage && stage.script.some((action) => action.do === 'throw'));

/** It chose no option or operator that loses events. */
export const isLossless = (spec: ListenerSpec) =>
  !hasStage(spec, 'even value', 'debounce', 'throttle', 'debounceTime', 'auditTime') &&
  !pipeCanFail(spec) &&
  !(spec.timeoutMs && hasStage(spec, 'gate', 'mode')) &&
  spec.backpressure !== 'drop_newest' &&
  !hasMode(spec, 'single') &&
  !hasMode(spec, 'restart') &&
  (spec.maxQueued ?? spec.debounceMs ?? spec.throttleMs) === undefined &&
  !spec.once;
