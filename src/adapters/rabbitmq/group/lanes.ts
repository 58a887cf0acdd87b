import { setTimeout as delay } from 'node:timers/promises';
import type { GroupRecord, GroupState, Lanes } from '../../../broker/adapter.js';
import { Turns } from '../amqp/turns.js';
import { laneSource, type Source } from '../topology.js';
import type { Group } from './group.js';
import { tell } from './inbox.js';
import type { State, StateLog } from './state-log.js';

/** How soon the members are asked again whether they still share the group's queue. */
const SHARED_MS = 20;

export function groupStateOf({ record, members }: State, ids = Object.keys(members)): GroupState {
  return { record, members: ids.flatMap((id) => members[id]!.announcement ?? []) };
}

const revisionOf = ({ record }: State): number => record?.revision ?? 0;

const isSame = (a: GroupRecord, b: GroupRecord): boolean =>
  a.text === b.text && a.ordered.join() === b.ordered.join();

const withSources = (state: State, sources: readonly Source[]): State => ({
  ...state,
  sources: { ...Object.fromEntries(sources.map((source) => [source, 0])), ...state.sources },
});

function withoutSource(state: State, source: Source): State {
  const sources = { ...state.sources };
  delete sources[source];
  return { ...state, sources };
}

export function lanesOf(group: Group): Lanes {
  const { queues, topology } = group;
  /** Keeps the order of calls to `add` while one of them lists its lane. */
  const adds = new Turns();

  /**
   * A member's view of the stream may lag behind its messages. So each is told, on the socket that brings its
   * messages, which version it must know before it hands out another.
   */
  async function tellMembers({ state, version }: StateLog): Promise<void> {
    const members = Object.keys(state.members);
    await Promise.all(members.map((member) => tell(queues, topology, member, { type: 'saved', version })));
  }

  async function save(log: StateLog, record: GroupRecord): Promise<boolean> {
    const fed: Source[] = record.ordered.length > 0 ? ['sorted', ...record.ordered.map(laneSource)] : [];
    const isSaved = await log.update((state) =>
      revisionOf(state) === record.revision - 1 ? withSources({ ...state, record }, fed) : undefined,
    );
    if (!isSaved) return false;
    await tellMembers(log);
    if (record.ordered.length > 0) await untilUnshared(log);
    return true;
  }

  /** What members fetch side by side goes back in no certain order, so order begins when the last has stopped. */
  async function untilUnshared(log: StateLog): Promise<void> {
    while (log.state.record?.ordered.length) {
      const members = Object.keys(log.state.members);
      const taken = members.length > 0 ? await (await group.inbox()).census(members, 'events') : [];
      if (!taken.some(({ shares }) => shares)) return;
      await delay(SHARED_MS, undefined, { signal: group.context.signal });
    }
  }

  /** Lists a source before anything is stored in it, so that its readers and `deleteGroup` find it. */
  async function list(source: Source): Promise<StateLog> {
    const log = await group.log();
    if (source in log.state.sources) return log;
    await log.update((state) => (source in state.sources ? undefined : withSources(state, [source])));
    return log;
  }

  return {
    follows: true,

    async read() {
      const state = await group.state();
      return groupStateOf(state, await group.liveMembers(state));
    },

    async save(record) {
      const log = await group.log();
      if (revisionOf(log.state) < record.revision - 1) await log.catchUp();
      const stored = log.state.record;
      const saving = save(log, record);
      if (stored?.revision !== record.revision - 1 || !isSame(stored, record)) return saving;

      // A process that joins saves the record even if it is unchanged. That must not keep it from consuming
      // while the broker takes no publishes. Nobody else can save then either, but one may come first afterwards.
      let isSaved: boolean | undefined;
      await queues.unlessBlocked(saving.then((result) => (isSaved = result)));
      if (isSaved !== undefined) return isSaved;
      saving.catch(group.context.lost);
      void log.bell
        .until(() => revisionOf(log.state) >= record.revision)
        .then(() => {
          if (!isSame(log.state.record!, record))
            group.context.lost(new Error("the group's listeners changed while it was joining"));
        });
      return true;
    },

    async add(lane, { body, headers, note }) {
      const source = laneSource(lane);
      const log = await adds.take(() => list(source));
      await group.append(topology.queue(source), { body, headers, note, place: group.nextPlace(log) });
    },

    async depth(lane) {
      const source = laneSource(lane);
      return group.depthOf(source, await group.state(({ sources }) => source in sources));
    },

    async remove(lane) {
      const source = laneSource(lane);
      const state = await group.state();
      if (source in state.sources) {
        // It is struck off first, or its readers would make it again.
        const log = await group.log();
        await log.update((latest) => withoutSource(latest, source));
        await tellMembers(log);
      }
      for (const queue of [...group.held(source, state), topology.queue(source)]) await queues.delete(queue);
    },
  };
}
