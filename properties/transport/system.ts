import type { ListenerOptions } from 'headgate';

export type Topic = 'a' | 'b' | 'reply';

export type Operator =
  | { name: 'batch'; size: number; ms: number }
  | { name: 'debounce' | 'throttle' | 'trailing' | 'debounceTime' | 'auditTime' | 'delay'; ms: number }
  | { name: 'filter' | 'distinct' | 'split' | 'throws' | 'take' | 'queued' | 'restart' | 'gate' }
  | { name: 'concatMap' | 'mergeMap' | 'switchMap' | 'exhaustMap' | 'grouped' | 'scan' };

/** What a handler does on one run. `permanent` and `hang` are failures too. */
export type Run = 'succeed' | 'fail' | 'permanent' | 'hang' | 'publish';

export interface ListenerPlan {
  pattern: 'a' | 'b' | '*';
  /** A stream has no pipe, and leaves its loop where a handler would fail. */
  isStream: boolean;
  pipe: Operator[];
  options: Omit<ListenerOptions, 'where' | 'key' | 'signal' | 'onError'>;
  /** Its `key` is the event's. */
  isKeyed: boolean;
  /** How the second version of the code differs. `widened` adds the topic `b` to `a`. */
  change: 'none' | 'added' | 'removed' | 'renamed' | 'widened';
  /** For a while it is paused, or what it writes to is away for every key or for the first. */
  trouble: 'none' | 'paused' | 'outage' | 'keyOutage';
  runMs: number;
  /** Taken in turn, by the event's number and how often it has run. */
  runs: Run[];
}

export interface Fault {
  kind:
    'crash' | 'disconnect' | 'shutdown' | 'hurriedShutdown' | 'rebalance' | 'reload' | 'remove' | 'deploy';
  /** It strikes within this step. Every call to the broker, its answer, and a handler's start and end is one. */
  step: number;
  process: number;
  listener: number;
}

/** One group: its processes, its listeners in two versions of the code, and what befalls them. */
export interface System {
  processes: number;
  listeners: ListenerPlan[];
  /** The listeners all have one name. */
  areNamesakes: boolean;
  events: { topic: Topic; atMs: number; key: string | undefined }[];
  faults: Fault[];
  /** The event whose handlers kill their process. */
  poison: number | undefined;
  /** How long a process or a listener stays away. */
  awayMs: number;
  /** The transport's `topics` lists the listeners' patterns. */
  listsTopics: boolean;
  transport: {
    prefetch: number;
    maxHeld: number;
    maxDeliveries: number;
  };
  bus: { maxConcurrentDispatches: number; maxBacklog: number };
  broker: {
    /** Taken in turn, for each way of each call. */
    latencies: number[];
    /** `claims` is as Redis is, and `follows` as Kafka is. */
    lanes: 'claims' | 'follows' | 'none';
    /** Without lanes, a broker may be unable to take a message back. */
    releases: boolean;
  };
}

export type Version = 'old' | 'new';

/** The patterns of a listener in one version of the code. It has none where it does not exist. */
export function patternsOf({ pattern, change }: ListenerPlan, version: Version): string[] {
  if (change === (version === 'old' ? 'added' : 'removed')) return [];
  return change === 'widened' && version === 'new' ? [pattern, 'b'] : [pattern];
}

export const matches = (patterns: Iterable<string>, topic: string) =>
  [...patterns].some((pattern) => pattern === '*' || pattern === topic);

export const pipes = ({ pipe }: ListenerPlan, ...names: Operator['name'][]) =>
  pipe.some(({ name }) => names.includes(name));

/** It ends by itself, so no event is sure to reach it. */
export const isShortLived = (plan: ListenerPlan) => !!plan.options.once || pipes(plan, 'take');

/** Nothing in it may lose an event or change the order of two, and it takes one event at a time. */
export const isLedger = ({ options, pipe }: ListenerPlan) =>
  options.mode === 'queued' &&
  Object.keys(options).every((name) => name === 'mode' || name === 'maxDeliveries') &&
  pipe.every(({ name }) => name === 'scan' || name === 'distinct');

/** The events that the `filter` operator lets through. */
export const passesFilter = (event: number) => event % 3 !== 1;
