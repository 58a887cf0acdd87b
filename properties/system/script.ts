import type { Action } from './system.js';
import type { Actor } from './trace.js';
import type { World } from './world.js';

/** One for all throws, because a stack trace costs more than the rest of a delivery. */
export const PLANNED = new Error('a planned failure');

/** Yields each promise that the script waits for, so that a script with no wait stays synchronous. */
export function* perform(world: World, script: Action[], actor: Actor): Generator<Promise<unknown>, void> {
  const delivery = actor.attempt?.delivery;
  for (const [line, action] of script.entries()) {
    switch (action.do) {
      case 'step':
        yield world.driver.step();
        break;
      case 'sleep':
        yield actor.sleep(action.ms);
        break;
      case 'publish': {
        const pending = [];
        for (const [index, message] of action.messages.entries()) {
          const answered = world.publish(actor, message, action.background, `${line}.${index}`);
          if (!answered) break;
          if (action.wait === 'each') yield answered;
          else pending.push(answered);
        }
        if (action.wait === 'all') yield Promise.all(pending);
        break;
      }
      case 'throw':
        if (action.when === 'first attempt' && delivery!.attempts.length > 1) break;
        if (action.when === 'odd value' && delivery!.event.value % 2 === 0) break;
        throw PLANNED;
      case 'subscribe':
      case 'unsubscribe':
        world[action.do](world.members[action.listener % world.members.length]!);
        break;
      case 'shutdown':
        world.shutdown(action.timeoutMs);
    }
  }
}

/** Runs a script, and calls `end` with whether it threw. It stops early, with no call, once `stopped`. */
export function play(
  lines: Generator<Promise<unknown>, void>,
  end: (threw: boolean) => void = () => {},
  stopped: () => boolean = () => false,
) {
  const fail = () => stopped() || end(true);
  const resume = (): unknown => {
    if (stopped()) return;
    let next;
    try {
      next = lines.next();
    } catch (error) {
      if (error !== PLANNED) throw error;
      return fail();
    }
    return next.done ? end(false) : void next.value.then(resume, fail);
  };
  resume();
}
