import type { BusEvent } from 'headgate';
import { batch, createSemaphore, debounce, gate, mode, throttle } from 'headgate/operators';
import { filter, groupBy, map, mergeMap, scan, tap, type OperatorFunction } from 'rxjs';
import { perform, PLANNED, play } from './script.js';
import type { Action, StageSpec } from './system.js';
import type { Member, Sent } from './trace.js';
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
  const operators = member.spec.pipe!.flatMap((stage): Operator[] => {
    const operator = operatorOf(world, member, stage);
    if (!stage.nested) return [operator];
    const perGroup = mergeMap((group: any) => group.pipe(operator));
    return [groupBy((value: Piped) => firstIn(value).value % 2), perGroup] as Operator[];
  });
  return world.options.watchReach ? [reach, ...operators] : operators;
}

function operatorOf(world: World, member: Member, stage: StageSpec): Operator {
  switch (stage.op) {
    case 'scan':
      return scan((_: Piped, value: Piped) => value, []);
    case 'twice':
      return mergeMap((value) => [value, value]);
    case 'even value':
      return filter((value) => firstIn(value).value % 2 === 0);
    case 'throws on 1':
      return map((value) => {
        if (firstIn(value).value === 1) throw PLANNED;
        return value;
      });
    case 'batch':
      return batch<Piped>({ size: stage.size, maxWaitMs: stage.ms });
    case 'debounce':
      return debounce(stage.ms, stage.maxWaitMs ? { maxWaitMs: stage.maxWaitMs } : {});
    case 'throttle':
      return throttle(stage.ms, { trailing: stage.trailing });
    case 'gate':
      return gate(createSemaphore(stage.slots), project(world, member, stage.script));
    case 'mode':
      return mode(stage.mode, project(world, member, stage.script));
  }
}

/** Only with the ambient context may a `project` await a publish, which could come back to its own pipe. */
function project(world: World, member: Member, script: Action[]) {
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
        if (error) reject(error);
        else resolve(value);
      });
    });
}
