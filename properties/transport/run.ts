import { createBus } from 'headgate';
import { createTransport } from 'headgate/transport';
import { ensure } from '../claim.js';
import { drain } from '../system/driver.js';
import { direct, GROUP } from './network.js';
import { Process } from './process.js';
import type { System, Version } from './system.js';
import { World } from './world.js';

/** Longer than any window. An absence goes on for minutes, so this cannot wait for rest. */
const FAULTY_MS = 10_000;
const MAX_TIMERS = 5000;

/**
 * Runs a system through its faults, with every process started again when it ends. Then one new process
 * takes over until nothing is left to do, so that what was still in the broker comes to an end too.
 */
export async function runSystem(system: System) {
  const world = new World(system);
  const { clock } = world;
  const versions: Version[] = [];
  const processes: Process[] = [];
  let lives = 0;
  let wanted = system.processes;

  function start(slot: number) {
    if (slot >= wanted) return;
    const onGone = () => void world.sleep(system.awayMs).then(() => start(slot));
    // An old list of namesakes that starts after the new one cannot be told from a rollback.
    const isRolledOut = world.isMended || (system.areNamesakes && versions.includes('new'));
    processes[slot] = new Process(
      world,
      `P${lives++}`,
      isRolledOut ? 'new' : (versions[slot] ?? 'old'),
      onGone,
    );
  }

  async function pass(ms = Infinity) {
    const until = clock.now() + ms;
    for (let timers = 0; timers < MAX_TIMERS; timers++) {
      await drain();
      if (!clock.fireNext(until)) return;
    }
    ensure(false, () => `It never comes to rest:\n${world.log.slice(-40).join('\n')}`);
  }

  const outside = createTransport(direct(world), { group: GROUP });
  const publisher = createBus({ transport: outside, scheduler: clock });
  await outside.declareGroup();
  world.strike = (fault) => {
    const slot = fault.process % processes.length;
    if (fault.kind === 'deploy') versions[slot] = 'new';
    processes[slot]!.suffer(fault);
  };
  for (let slot = 0; slot < wanted; slot++) start(slot);
  for (const { topic, atMs, key } of system.events)
    void world.sleep(atMs).then(() => world.publish(publisher, topic, key));
  await pass(FAULTY_MS);

  world.isMended = true;
  wanted = 0;
  for (const process of processes) process.shutDown(null);
  await pass();
  const areStopped = processes.every(({ isDead }) => isDead);
  wanted = 1;
  start(0);
  await pass();

  const [depth, letters] = [await outside.depth(), await outside.deadLetters.list()];
  const stats = processes[0]!.transport.stats();
  return { world, areStopped, depth, letters, stats };
}

export type Result = Awaited<ReturnType<typeof runSystem>>;
