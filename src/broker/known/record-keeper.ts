import type { GroupState, Lanes, Member } from '../adapter.js';

/** What `KnownListeners` needs of a broker. */
export type RecordKeeper = Pick<Lanes, 'follows' | 'read' | 'save' | 'depth' | 'remove'> &
  Pick<Member, 'announce'>;

export const keeperIn = (lanes: Lanes, member: Member): RecordKeeper => ({
  follows: lanes.follows,
  read: () => lanes.read(),
  save: (record) => lanes.save(record),
  depth: (lane) => lanes.depth(lane),
  remove: (lane) => lanes.remove(lane),
  announce: (text) => member.announce(text),
});

/** For a broker without lanes. The process then knows its own listeners, the absent ones included. */
export function keeperInProcess(): RecordKeeper {
  let state: GroupState = { record: undefined, members: [] };
  return {
    read: async () => state,
    async save(record) {
      state = { record, members: [] };
      return true;
    },
    depth: async () => ({}),
    remove: async () => {},
    announce: async () => {},
  };
}
