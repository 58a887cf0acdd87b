import type { GroupState, Lanes } from '../../../broker/adapter.js';
import { Turns } from '../amqp/turns.js';
import { laneSource, type Source } from '../topology.js';
import type { Group } from './group.js';
import { tell } from './inbox.js';
import type { State, StateLog } from './state-log.js';

export function groupStateOf({ record, members }: State, ids = Object.keys(members)): GroupState {
  return { record, members: ids.flatMap((id) => members[id]!.announcement ?? []) };
}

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
      if ((log.state.record?.revision ?? 0) < record.revision - 1) await log.catchUp();
      const fed: Source[] = record.ordered.length > 0 ? ['sorted', ...record.ordered.map(laneSource)] : [];
      const isSaved = await log.update((state) =>
        (state.record?.revision ?? 0) === record.revision - 1
          ? withSources({ ...state, record }, fed)
          : undefined,
      );
      if (isSaved) await tellMembers(log);
      return isSaved;
    },

    async add(lane, { body, headers, note }) {
      const source = laneSource(lane);
      const log = await adds.take(() => list(source));
      await group.append(topology.queue(source), { body, headers, note, place: group.nextPlace(log) });
    },

    depth: async (lane) => group.depthOf(laneSource(lane), await group.state()),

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
