import type { BusEvent } from 'headgate';
import { batch, createSemaphore, debounce, gate, mode, throttle } from 'headgate/operators';
import * as rx from 'rxjs';
import { filter, groupBy, map, mergeMap, scan, tap, type OperatorFunction } from 'rxjs';
import { ensure } from '../claim.js';
import { perform, PLANNED, play } from './script.js';
import { hasAborts, type Action, type StageSpec } from './system.js';
import { nameOf, outcomeOf, type Member, type Passage, type Sent } from './trace.js';
import type { World } from './world.js';

/** What passes through a generated pipe: an event, or a batch of such values. */
export type Piped = BusEvent<Sent> | Piped[];

type Operator = OperatorFunction<Piped, Piped>;

export const eventsIn = (value: Piped): BusEvent<Sent>[] =>
  Array.isArray(value) ? value.flatMap(eventsIn) : [value];

/** Filters, keys and throws look at a value's first event. */
export const firstIn = (value: Piped) => eventsIn(value)[0]!.data;

export function operatorsOf(world: World, member: Member): Operator[] {
  const reach = tap<Piped>((value) => world.reached(member, firstIn(value)));
  const stages = member.spec.pipe!;
  const operators = stages.flatMap((stage, index): Operator[] => {
    const latest = new WeakMap<Piped, Passage>();
    const operator = operatorOf(world, member, stage, (value, fate) => (latest.get(value)!.fate = fate));
    const before = probe(world, member, index, latest);
    if (!stage.nested) return [before, operator];
    const perGroup = mergeMap((group: any) => group.pipe(operator));
    return [before, groupBy((value: Piped) => firstIn(value).value % 2), perGroup] as Operator[];
  });
  operators.push(probe(world, member, stages.length));
  return world.options.watchReach ? [reach, ...operators] : operators;
}

/** Records what passes, and fails the run if an event has settled while a value of it is still on its way. */
function probe(world: World, member: Member, index: number, latest?: WeakMap<Piped, Passage>): Operator {
  const passages: Passage[] = (member.passed[index] = []);
  return map((value) => {
    const passage = { events: eventsIn(value).map(({ data }) => data) };
    passages.push(passage);
    latest?.set(value, passage);
    for (const delivery of passage.events.flatMap(({ deliveries }) => deliveries.get(member) ?? []))
      world.check(() => ensure(!outcomeOf(delivery), () => `${nameOf(delivery)} was let go early`));
    return value;
  });
}

const FLATTENERS = {
  parallel: rx.mergeMap,
  single: rx.exhaustMap,
  restart: rx.switchMap,
  queued: rx.concatMap,
};

const TIMED = { delay: rx.delay, debounceTime: rx.debounceTime, auditTime: rx.auditTime };

type Mark = (value: Piped, fate: Passage['fate']) => unknown;

function operatorOf(world: World, member: Member, stage: StageSpec, mark: Mark): Operator {
  const { clock } = world.driver;
  switch (stage.op) {
    case 'scan':
      return scan((_: Piped, value: Piped) => value, []);
    case 'twice':
      return mergeMap((value) => [value, value]);
    case 'even value':
      return filter((value) => firstIn(value).value % 2 === 0 || !mark(value, 'rejected'));
    case 'throws on 1':
      return map((value) => {
        if (firstIn(value).value === 1 && mark(value, 'threw')) throw PLANNED;
        return value;
      });
    case 'batch':
      return batch<Piped>({ size: stage.size, maxWaitMs: stage.ms });
    case 'debounce':
      return debounce(stage.ms, stage.maxWaitMs ? { maxWaitMs: stage.maxWaitMs } : {});
    case 'throttle':
      return throttle(stage.ms, { trailing: stage.trailing });
    case 'gate':
      return gate(createSemaphore(stage.slots), project(world, member, stage.script, mark));
    case 'mode':
      return mode(stage.mode, project(world, member, stage.script, mark));
    case 'flatten':
      return (FLATTENERS[stage.mode] as typeof rx.mergeMap)(project(world, member, stage.script, mark));
    case 'delay':
    case 'debounceTime':
    case 'auditTime':
      return TIMED[stage.op](stage.ms, clock);
    case 'buffer':
      return rx.pipe(
        (hasAborts(world.system) ? bufferByTicks : bufferByEvents)(stage.ms, clock),
        filter((values) => values.length > 0),
      );
  }
}

/** Unlike `bufferTime`, these have no timer while they are empty, so the system comes to an end. */
const bufferByEvents = (ms: number, clock: rx.SchedulerLike) =>
  rx.connect((shared: rx.Observable<Piped>) => shared.pipe(rx.buffer(shared.pipe(rx.auditTime(ms, clock)))));

/** An aborted event closes no buffer, so where there are such, a side input does. */
const bufferByTicks = (ms: number, clock: rx.SchedulerLike) => (source: rx.Observable<Piped>) => {
  const arrivals = new rx.Subject<void>();
  const ticks = arrivals.pipe(rx.auditTime(ms, clock));
  return source.pipe(
    tap(() => void Promise.resolve().then(() => arrivals.next())),
    rx.buffer(ticks),
  );
};

/** Only with the ambient context may a `project` await a publish, which could come back to its own pipe. */
function project(world: World, member: Member, script: Action[], mark: Mark) {
  const lines = script.filter((action) => action.do !== 'publish' || world.options.ambient);
  return (value: Piped) =>
    new Promise<Piped>((resolve, reject) => {
      const cause = firstIn(value);
      const actor = {
        path: `${cause.path}>${member.name} project`,
        cause,
        publish: world.bus.publish,
        sleep: (ms: number) => world.driver.sleep(ms),
      };
      world.projects++;
      play(perform(world, lines, actor), (error) => {
        world.projects--;
        if (error && mark(value, 'threw')) reject(error);
        else resolve(value);
      });
    });
}
