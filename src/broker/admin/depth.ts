import type { Connection, Depth, Lanes, QueueDepth } from '../adapter.js';
import { answersTo, covers, entryOf } from '../known/matching.js';
import { idOf, type ListenerId } from '../wire/note.js';
import {
  isOpen,
  readCopies,
  readRoster,
  SET_ASIDE,
  type BlockedLine,
  type Copy,
  type KnownListener,
} from '../wire/record.js';

/** One known listener's lane. What its processes report, such as `retrying`, may be a second or two old. */
export interface ListenerDepth extends ListenerId, QueueDepth {
  readonly patterns: readonly string[];
  /**
   * `paused`: every process that has it is paused. `absent`: none has it, and its lane goes on filling.
   * `ended`: its lane takes no more events, and keeps those that it has.
   */
  readonly state: 'active' | 'paused' | 'absent' | 'ended';
  /** Its events that have failed, and wait for another try. */
  readonly retrying: number;
  /** The lines that a failure blocks, oldest first: at most 20 from each process. */
  readonly blocked: readonly BlockedLine[];
}

/** What the broker holds for a group. The totals include its lanes. */
export interface GroupDepth extends Depth {
  /** Absent if the broker has no lanes. */
  readonly listeners?: readonly ListenerDepth[];
}

const sum = (counts: (number | undefined)[]): number =>
  counts.reduce<number>((total, count = 0) => total + count, 0);

/** An event that waits for a retry is unacknowledged too, and is counted only as the former. */
const without = (retrying: number, { unacknowledged }: QueueDepth): QueueDepth =>
  unacknowledged === undefined ? {} : { unacknowledged: Math.max(0, unacknowledged - retrying) };

function stateOf(known: KnownListener, copies: Copy[]): ListenerDepth['state'] {
  if (!isOpen(known)) return 'ended';
  if (!copies.some((copy) => covers(copy, known))) return 'absent';
  return copies.every(({ paused }) => paused) ? 'paused' : 'active';
}

async function withLanes(queue: Depth, lanes: Lanes): Promise<GroupDepth> {
  const state = await lanes.read();
  const [{ listeners: known, setAside }, live] = [readRoster(state.record), readCopies(state)];
  const empty = { waiting: 0, ...(queue.unacknowledged !== undefined && { unacknowledged: 0 }) };
  const [aside, ...depths] = await Promise.all<QueueDepth>([
    setAside > 0 ? lanes.depth(SET_ASIDE) : empty,
    ...known.map(({ lane, used }) => (used ? lanes.depth(lane) : empty)),
  ]);
  const listeners = known.map((entry, at): ListenerDepth => {
    const copies = live.filter((copy) => answersTo(copy, entry));
    const own = copies.filter((copy) => entryOf(known, copy) === entry);
    const retrying = sum(own.map((copy) => copy.retrying));
    return {
      ...idOf(entry),
      patterns: entry.patterns,
      state: stateOf(entry, copies),
      ...depths[at],
      ...without(retrying, depths[at]!),
      retrying,
      blocked: own.flatMap(({ blocked = [] }) => blocked).sort((a, b) => a.since - b.since),
    };
  });
  const all = [queue, ...depths];
  const retrying = sum(listeners.map((listener) => listener.retrying));
  const ages = all.flatMap(({ oldestAgeMs }) => oldestAgeMs ?? []);
  return {
    ...queue,
    ...(queue.waiting !== undefined && { waiting: sum(all.map(({ waiting }) => waiting)) }),
    ...(queue.unacknowledged !== undefined &&
      without(retrying, { unacknowledged: sum(all.map(({ unacknowledged }) => unacknowledged)) })),
    retrying: sum([queue.retrying, retrying, aside!.waiting, aside!.unacknowledged]),
    ...(ages.length > 0 && { oldestAgeMs: Math.max(...ages) }),
    listeners: listeners.filter(
      (listener) => listener.state !== 'ended' || listener.waiting !== 0 || listener.unacknowledged,
    ),
  };
}

/** The connection must offer `depth`. */
export async function depthOf(connection: Connection, group: string): Promise<GroupDepth> {
  const queue = await connection.depth!(group);
  return connection.lanes ? withLanes(queue, connection.lanes(group)) : queue;
}
