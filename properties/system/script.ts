import { PermanentError } from 'headgate';
import type { Action } from './system.js';
import type { Actor } from './trace.js';
import type { World } from './world.js';

/** One for all throws, because a stack trace costs more than the rest of a delivery. */
export const PLANNED = new Error('a planned failure');
export const PERMANENT = new PermanentError('a planned failure that no retry mends');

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
          const answered = world.publish(actor, message, action, `${line}.${index}`);
          if (!answered) break;
          if (action.wait === 'each') yield answered;
          else pending.push(answered);
        }
        if (action.wait === 'all') yield Promise.all(pending);
        break;
      }
      case 'throw':
        if (action.when === 'first attempt' && delivery!.attempts.length > 1) break;
        if (action.when === 'odd value' && actor.cause!.value % 2 === 0) break;
        throw action.when === 'permanently' ? PERMANENT : PLANNED;
      case 'resize':
        world.resize(action.slots);
        break;
      case 'subscribe':
      case 'unsubscribe':
        world[action.do](world.members[action.listener % world.members.length]!);
        break;
      case 'shutdown':
        world.shutdown(action.timeoutMs);
    }
  }
}

/** Runs a script, and calls `end` with what it threw, if it did. It stops early, with no call, once `stopped`. */
export function play(
  lines: Generator<Promise<unknown>, void>,
  end: (error?: Error) => void = () => {},
  stopped: () => boolean = () => false,
) {
  const fail = (error: unknown) => stopped() || end(error === PERMANENT ? PERMANENT : PLANNED);
  const resume = (): unknown => {
    if (stopped()) return;
    let next;
    try {
      next = lines.next();
    } catch (error) {
      if (error !== PLANNED && error !== PERMANENT) throw error;
      return fail(error);
    }
    return next.done ? end() : void next.value.then(resume, fail);
  };
  resume();
}
