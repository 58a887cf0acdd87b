import type { SchedulerLike } from 'rxjs';
import type { Consumer, IncomingMessage } from '../../broker/transport.js';
import { nextTurn } from '../../support/next-turn.js';
import type { Entry, Group } from './group.js';

/** Timers and I/O get a turn after this many messages, as they would with a socket in between. */
const MESSAGES_PER_TURN = 1024;

export function consumerOf(group: Group, signal: AbortSignal, scheduler: SchedulerLike): Consumer {
  const held = new Set<Entry>();
  let stopped = false;
  let sinceTurn = 0;
  let wake: (() => void) | undefined;
  const watcher = (): void => wake?.();

  function stop(): void {
    stopped = true;
    watcher();
  }

  async function change(): Promise<void> {
    const changed = new Promise<void>((resolve) => (wake = resolve));
    const { nextDue } = group;
    const timer = nextDue === undefined ? undefined : scheduler.schedule(watcher, nextDue - scheduler.now());
    await changed;
    timer?.unsubscribe();
  }

  function handOut(entry: Entry): IncomingMessage {
    held.add(entry);
    const { body, key, headers, note } = entry.message;
    return {
      body,
      key,
      headers,
      note,
      attempt: entry.deliveries,
      ack() {
        if (held.delete(entry)) group.remove(entry);
      },
      release() {
        if (!held.delete(entry)) return;
        entry.deliveries--;
        group.giveBack([entry]);
      },
    };
  }

  group.watchers.add(watcher);
  signal.addEventListener('abort', () => {
    stop();
    group.watchers.delete(watcher);
    group.giveBack(held);
    held.clear();
  });
  return {
    async receive(max) {
      if (sinceTurn >= MESSAGES_PER_TURN) {
        sinceTurn = 0;
        await nextTurn();
      }
      while (!stopped) {
        const entries = group.take(max, scheduler.now());
        if (entries.length > 0) {
          // It goes to the back of the line, so that the members take turns.
          group.watchers.delete(watcher);
          group.watchers.add(watcher);
          sinceTurn += entries.length;
          return entries.map(handOut);
        }
        await change();
      }
      return [];
    },
    stop,
    suspects: {
      async raise(id) {
        const count = (group.suspects.get(id) ?? 0) + 1;
        group.suspects.set(id, count);
        return count;
      },
      clear: async (id) => group.suspects.delete(id),
    },
  };
}
