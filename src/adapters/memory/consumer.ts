import type { SchedulerLike } from 'rxjs';
import type {
  Consumer,
  ConsumerContext,
  IncomingMessage,
  Member,
  SuspectStore,
} from '../../broker/adapter.js';
import type { Link } from '../../support/list.js';
import { nextTurn } from '../../support/next-turn.js';
import type { Group, Seat } from './group.js';
import type { Entry, Queue } from './queue.js';

/** Timers and I/O get a turn after this many messages, as they would with a socket in between. */
const MESSAGES_PER_TURN = 1024;

const NO_LINES: ReadonlySet<string> = new Set();

function suspectsOf({ suspects }: Group): SuspectStore {
  return {
    async raise(id) {
      const count = (suspects.get(id) ?? 0) + 1;
      suspects.set(id, count);
      return count;
    },
    clear: async (id) => suspects.delete(id),
  };
}

export function consumerOf(
  group: Group,
  { changed }: ConsumerContext,
  signal: AbortSignal,
  scheduler: SchedulerLike,
): Consumer {
  const seat: Seat = { announcement: undefined, changed };
  const watching = new Map<() => void, Queue>();
  let stopped = false;
  let sinceTurn = 0;
  let wake: (() => void) | undefined;
  const watcher = (): void => wake?.();

  function watch(queue: Queue, ready: () => void): void {
    queue.watchers.add(ready);
    watching.set(ready, queue);
  }

  function stop(): void {
    stopped = true;
    watcher();
  }

  async function letOthersRun(): Promise<void> {
    sinceTurn = 0;
    await nextTurn();
  }

  function handOut(queue: Queue, link: Link<Entry>, behind?: string[]): IncomingMessage {
    const entry = link.value;
    const { body, key, headers, note } = entry.message;
    sinceTurn++;
    return {
      body,
      key,
      headers,
      note,
      behind,
      attempt: entry.deliveries,
      ack: () => queue.remove(link),
      release() {
        entry.deliveries--;
        queue.giveBack(link);
      },
      annotate: (next) => void (entry.message = { ...entry.message, note: next }),
    };
  }

  function takeFromQueue(max: number): IncomingMessage[] {
    const ordered = group.record?.ordered ?? [];
    return group.queue.take(seat, max, ordered.length > 0 ? NO_LINES : undefined).map((link) => {
      const { line } = link.value;
      const behind =
        line === undefined ? undefined : ordered.filter((lane) => group.lanes.get(lane)?.hasLine(line));
      return handOut(group.queue, link, behind);
    });
  }

  const member: Member = {
    async announce(text) {
      seat.announcement = text;
      group.tellMembers();
    },
    open(name, ready) {
      const lane = group.lane(name);
      watch(lane, ready);
      return {
        async take(max, except) {
          if (sinceTurn >= MESSAGES_PER_TURN) await letOthersRun();
          return signal.aborted ? [] : lane.take(seat, max, except).map((link) => handOut(lane, link));
        },
        close() {
          lane.watchers.delete(ready);
          watching.delete(ready);
        },
      };
    },
    async hold(name, message) {
      const lane = group.lane(name);
      return handOut(lane, lane.add(message, message.line, scheduler.now(), seat));
    },
  };

  group.seats.add(seat);
  watch(group.queue, watcher);
  signal.addEventListener('abort', () => {
    stop();
    for (const [ready, queue] of watching) queue.watchers.delete(ready);
    for (const queue of [group.queue, ...group.lanes.values()]) queue.giveBackAll(seat);
    group.seats.delete(seat);
    group.tellMembers();
  });
  return {
    async receive(max) {
      if (sinceTurn >= MESSAGES_PER_TURN) await letOthersRun();
      while (!stopped) {
        const messages = takeFromQueue(max);
        if (messages.length > 0) {
          // It goes to the back of the line, so that the members take turns.
          group.queue.watchers.delete(watcher);
          group.queue.watchers.add(watcher);
          return messages;
        }
        await new Promise<void>((resolve) => (wake = resolve));
      }
      return [];
    },
    stop,
    member,
    suspects: suspectsOf(group),
  };
}
