/**
 * The group's record and its members' announcements. Every change to either raises one version, so a member can
 * ask in passing whether it has missed any. `stateSince` gives a `StateReply`, or nothing if `known` is current.
 * A command leaves out the members whose lease has run out, since there may be no live one to remove them.
 */
export const STATE = `
local function raiseVersion() call('ZADD', key('version'), 'INCR', 1, 'version') end
local function storedRecord() return call('ZRANGE', key('record'), 0, 0, 'WITHSCORES') end
local function stateSince(known)
  local version = call('ZRANGE', key('version'), 0, 0, 'WITHSCORES')[2] or '0'
  if version == known then return false end
  local announcements = {}
  for _, member in ipairs(call('ZRANGE', key('members'), me == '' and now() or 0, '+inf', 'BYSCORE')) do
    announcements[#announcements + 1] = rest(key('announcements'), member .. ' ')
  end
  return { version, storedRecord(), all('ordered'), announcements }
end
`;

export type StateReply = [
  version: Buffer,
  record: [text: Buffer, revision: Buffer] | [],
  ordered: Buffer[],
  announcements: Buffer[],
];

/** Whether a queue has a waiting entry that this member may take. */
export const HAS_MORE = `
local function hasMore(q) return rest(q.heads, '- ') or rest(q.heads, me .. ' ') end
`;
