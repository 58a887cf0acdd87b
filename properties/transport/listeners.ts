import { PermanentError, type Bus, type BusEvent, type HandlerContext } from 'headgate';
import { batch, createSemaphore, debounce, gate, mode, throttle } from 'headgate/operators';
import {
  auditTime,
  concatMap,
  debounceTime,
  delay,
  distinct,
  exhaustMap,
  filter,
  groupBy,
  map,
  mergeMap,
  scan,
  startWith,
  switchMap,
  take,
  tap,
  timer,
  type Observable,
  type OperatorFunction,
} from 'rxjs';
import { Drops, type DropRule } from './drops.js';
import { beginInOrder } from './order.js';
import { passesFilter, patternsOf, type ListenerPlan, type Operator, type Version } from './system.js';
import { TROUBLE_MS, type Value, type World } from './world.js';

export interface Host {
  readonly name: string;
  readonly bus: Bus;
  readonly isDead: boolean;
  readonly version: Version;
  crash(): void;
  /** As many values have reached a listener's slot, or may have, as there are slots. */
  readonly isSaturated: boolean;
  connectionWith(event: number): object | undefined;
  saw(event: number, listener: number): void;
  add(listener: number, drops: Drops): void;
}

const TIMEOUT_MS = 200;
const WORK_MS = 4;
const valueOf = ({ data }: BusEvent): Value => [{ event: data as number, part: '' }];

function operatorsFor(
  drops: Drops,
  operator: Operator,
  key: ((value: Value) => unknown) | undefined,
): OperatorFunction<any, any>[] {
  const { world } = drops;
  const later = (value: Value) => world.sleep(WORK_MS).then(() => value);
  const watched = (dropping: OperatorFunction<Value, Value>, rule: DropRule, keyOf?: typeof key) => {
    const watch = drops.watch(rule, keyOf);
    return [
      tap((value: Value) => watch.enter(value)),
      dropping,
      tap((value: Value) => watch.leaving(value)()),
    ];
  };
  switch (operator.name) {
    case 'batch':
      return [
        batch({ size: operator.size, maxWaitMs: operator.ms }),
        map((values: Value[]) => values.flat()),
      ];
    case 'debounce':
      return watched(
        debounce(operator.ms, { key }),
        { replacedWithinMs: operator.ms, retryYields: true },
        key,
      );
    case 'throttle':
      return watched(throttle(operator.ms, { key }), { refusedWithinMs: operator.ms }, key);
    case 'trailing':
      return watched(throttle(operator.ms, { key, trailing: true }), { replacedWithinMs: operator.ms }, key);
    case 'filter':
      return [
        map((value: Value) => value.filter(({ event }) => passesFilter(event))),
        filter((value: Value) => value.length > 0),
      ];
    // No two events are alike, so it can swallow only one that comes again.
    case 'distinct':
      return [distinct((value) => JSON.stringify(value))];
    case 'split':
      return [
        mergeMap((value: Value) =>
          ['0', '1'].map((digit) => value.map(({ event, part }) => ({ event, part: part + digit }))),
        ),
      ];
    case 'throws':
      return [map((value: Value) => (value[0]!.event === 2 ? JSON.parse('declined') : value))];
    case 'take':
      return world.isMended ? [] : [take(2)];
    case 'gate':
      return [gate(createSemaphore(1), later)];
    case 'debounceTime':
      return watched(debounceTime(operator.ms, world.clock), {
        replacedWithinMs: operator.ms,
        retryYields: true,
      });
    case 'auditTime':
      return watched(auditTime(operator.ms, world.clock), {
        replacedWithinMs: operator.ms,
        retryYields: true,
      });
    case 'delay':
      return [delay(operator.ms, world.clock)];
    case 'concatMap':
      return [concatMap(later)];
    case 'mergeMap':
      return [mergeMap(later)];
    case 'switchMap':
      return watched(switchMap(later), { replacedWithinMs: WORK_MS, retryYields: true });
    case 'restart':
      return watched(mode('restart', later), { replacedWithinMs: WORK_MS, retryYields: true });
    case 'exhaustMap':
      return watched(exhaustMap(later), { isExclusive: true });
    case 'grouped':
      return [
        groupBy((value: Value) => world.events[value[0]!.event]!.key),
        mergeMap((group: Observable<Value>) => group.pipe(concatMap(later))),
      ];
    case 'scan':
      return [scan((_previous: Value, value: Value) => value, [])];
    default:
      return [mode(operator.name, later)];
  }
}

/** Registers a listener. `ended` is told when it is gone, and whether that is because a stream's loop was left. */
export function listen(
  world: World,
  host: Host,
  index: number,
  signal: AbortSignal,
  ended: (wasLeft: boolean) => void,
) {
  const plan: ListenerPlan = world.system.listeners[index]!;
  const name = `L${index}`;
  const isRenamed = plan.change === 'renamed' && host.version === 'new';
  // The last process also has what the new version removed, so that its lane comes to an end.
  const patterns = patternsOf(
    plan,
    plan.change === 'removed' && world.isMended && !world.system.areNamesakes ? 'old' : host.version,
  );
  if (patterns.length === 0) return;
  const options = {
    ...plan.options,
    name: world.system.areNamesakes ? 'L' : isRenamed ? `L${index} renamed` : name,
    ...(isRenamed && { formerly: name }),
    ...(plan.trouble === 'paused' &&
      !world.isClear && {
        pauseWhile: timer(TROUBLE_MS - world.clock.now(), world.clock).pipe(
          map(() => false),
          startWith(true),
        ),
      }),
    signal,
    timeoutMs: TIMEOUT_MS,
    ...(world.isMended && { once: false }),
  };
  const key = plan.isKeyed ? (value: Value) => world.events[value[0]!.event]!.key : undefined;
  const drops = new Drops(world, index, key);
  host.add(index, drops);
  const saw = (event: BusEvent) => (host.saw(event.data as number, index), true);
  const sawAndEntered = (event: BusEvent) => (enter(valueOf(event)), saw(event));

  function enter(value: Value) {
    if (plan.options.backpressure === 'drop_newest' && host.isSaturated) drops.excuse(value);
    drops.options.enter(value);
  }

  async function handle(value: Value, ctx: Pick<HandlerContext, 'publish' | 'signal'>) {
    if (host.isDead) return;
    // The listener's own `retry` is one run, as far as the broker is concerned.
    if (drops.options.begin(value) && !plan.options.retry)
      world.complaints.push(`${name} retried ${value[0]!.event} after a newer event had begun`);
    let isOver = false;
    const finish = beginInOrder(
      world,
      index,
      value[0]!.event,
      () => isOver || host.isDead || ctx.signal.aborted,
      () => host.connectionWith(value[0]!.event),
    );
    try {
      drops.calling = value;
      const working = work(value, ctx);
      drops.calling = undefined;
      await working;
      finish();
      if (!ctx.signal.aborted) void world.sleep(1).then(drops.options.leaving(value));
    } finally {
      isOver = true;
    }
  }

  async function work(value: Value, ctx: Pick<HandlerContext, 'publish' | 'signal'>) {
    const events = value.map(({ event }) => event);
    const fates = events.map((event) => world.fate(event, index));
    const isAlone = new Set(events).size === 1;
    const isAway =
      !world.isClear &&
      (plan.trouble === 'outage' || (plan.trouble === 'keyOutage' && world.events[events[0]!]!.key === 'k0'));
    const run = isAway ? 'fail' : plan.runs[(events[0]! + fates[0]!.runs) % plan.runs.length]!;
    for (const fate of fates) {
      fate.runs++;
      fate.ranAfterSuccess ||= fate.succeeded;
    }
    world.step(`${host.name} ${name} begins ${events.join()}, to ${run}`);
    if (events.includes(world.system.poison!)) host.crash();
    if (plan.runMs > 0) await world.sleep(plan.runMs);
    if (run === 'publish' && world.events[events[0]!]!.topic !== 'reply' && world.events.length < 20) {
      await world.publish(ctx, 'reply');
      // A publish that waits for a connection can use up the handler's time.
      if (ctx.signal.aborted && isAlone) fates[0]!.hasFailedAlone = true;
    }
    world.step(`${host.name} ${name} ends ${events.join()}`);
    // A stream that failed for ever on one event would never get past it.
    if (run !== 'succeed' && run !== 'publish' && !(plan.isStream && fates[0]!.runs > 3)) {
      if (isAlone) fates[0]!.hasFailedAlone = true;
      if (run !== 'hang') throw run === 'fail' ? new Error('declined') : new PermanentError('hopeless');
      return world.sleep(TIMEOUT_MS + 50);
    }
    if (host.isDead) return;
    for (const { event, part } of value) world.fate(event, index).finished.add(part);
    for (const fate of fates) fate.finishedAt ??= world.clock.now();
  }

  if (plan.isStream) {
    const items = host.bus.stream(patterns, { ...options, where: sawAndEntered });
    const read = async () => {
      for await (const item of items) await handle(valueOf(item), item);
    };
    return void read().then(
      () => ended(false),
      () => ended(!signal.aborted),
    );
  }

  const operators = [...plan.pipe.flatMap((operator) => operatorsFor(drops, operator, key)), tap(enter)];
  const subscription =
    plan.pipe.length > 0
      ? operators
          .reduce(
            (flow, operator: OperatorFunction<Value, Value>) => flow.pipe(operator),
            host.bus.from(patterns).pipe(filter(saw), map(valueOf)),
          )
          .listen(handle, { ...options, key })
      : host.bus.on(patterns, (event, ctx) => handle(valueOf(event), ctx), {
          ...options,
          where: sawAndEntered,
          key: key && ((event) => key(valueOf(event))),
        });
  subscription.add(() => ended(false));
}
