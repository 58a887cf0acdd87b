import type { Schedule } from './driver.js';
import { attach } from './listeners.js';
import { perform, play } from './script.js';
import type { System } from './system.js';
import { timeline } from './trace.js';
import { World, type WorldOptions } from './world.js';

export interface RunOptions extends WorldOptions {
  /** After this many turns, the run is taken never to end. The default suits the default `maxEvents`. */
  maxTurns?: number;
  /** Called when nothing more can happen. It throws to fail the run. */
  finally?: (world: World) => unknown;
}

function start(world: World) {
  for (const member of world.members) if (!member.spec.late) world.subscribe(member);
  for (const [index, script] of world.system.clients.entries()) {
    const actor = {
      path: `c${index}`,
      publish: world.bus.publish,
      sleep: (ms: number) => world.driver.sleep(ms),
    };
    world.unfinishedClients++;
    play(perform(world, script, actor), () => world.unfinishedClients--);
  }
}

/** Runs a system until nothing more can happen. A failure carries the timeline. */
export async function runSystem(system: System, schedule: Schedule, options: RunOptions) {
  const world = new World(system, schedule, options, attach);
  try {
    start(world);
    await world.driver.run(() => world.note({ is: 'at rest' }), options.maxTurns);
    if (world.violation) throw world.violation;
    await options.finally?.(world);
  } catch (error) {
    throw new Error(`${(error as Error).message}\n${timeline(world.trace)}`, { cause: error });
  }
  return world;
}
