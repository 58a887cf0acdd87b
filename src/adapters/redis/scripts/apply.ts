import { LINES } from './lines.js';
import { AS_MEMBER, PRELUDE } from './prelude.js';
import { HAS_MORE } from './state.js';

export type ApplyReply = [heldIds: Buffer[], lanesWithMore: Buffer[], lost: Buffer[]];

/**
 * Applies changes to messages, in order. From ARGV[3] on, each is its name, its lane, a count, and that many
 * arguments. A message of a lane that has been removed can still be acknowledged or released, to no effect.
 */
export const APPLY = `${PRELUDE}${AS_MEMBER}${LINES}${HAS_MORE}
local changes, queues, heldIds = {}, {}, {}

local function forgetNote(q, at)
  local row = rows(q.notes, at .. ' ')[1]
  if row then call('ZREM', q.notes, row) end
end
local function mine(q, id) return q.exists and call('XPENDING', q.stream, group, id, id, '1', me)[1] end
local function store(q, line, ...)
  if not q.exists then
    call('XGROUP', 'CREATE', q.stream, group, '0', 'MKSTREAM')
    call('ZADD', key('lanes'), 0, q.lane)
    q.exists = true
  end
  return call('XADD', q.stream, '*', ...), line == '' and FREE or lineNamed(string.sub(line, 2))
end

function changes.ack(q, list)
  local ids = {}
  for id in string.gmatch(list, '%S+') do ids[#ids + 1] = id end
  call('XACK', q.stream, group, unpack(ids))
  if q.lane ~= '' then call('XDEL', q.stream, unpack(ids)) end
  local hasLines, hasNotes, positions = rest(q.out, me .. ' '), call('ZCARD', q.notes) > 0, {}
  for i, id in ipairs((hasLines or hasNotes) and ids or {}) do
    positions[i] = position(id)
    if hasNotes then forgetNote(q, positions[i]) end
  end
  if hasLines then markIn(q, positions, me) end
end
function changes.release(q, id)
  local pending = mine(q, id)
  if pending then putBack(q, id, me, pending[4] - 1) else markIn(q, { position(id) }, me) end
end
function changes.annotate(q, id, note)
  if not mine(q, id) then return end
  forgetNote(q, position(id))
  call('ZADD', q.notes, 0, position(id) .. ' ' .. note)
end
function changes.add(q, ...)
  local id, line = store(q, ...)
  enqueue(q, line, position(id))
end
function changes.hold(q, ...)
  local id, line = store(q, ...)
  assign(q, id, me, 1)
  claim(q, line, position(id), me)
  heldIds[#heldIds + 1] = id
end

local from = 3
while from <= #ARGV do
  local lane, last = ARGV[from + 1], from + 2 + ARGV[from + 2]
  if not queues[lane] then
    queues[lane] = queue(lane)
    queues[lane].exists = exists(queues[lane])
  end
  changes[ARGV[from]](queues[lane], unpack(ARGV, from + 3, last))
  from = last + 1
end
local more = {}
for lane, q in pairs(queues) do more[#more + 1] = hasMore(q) and lane end
return { heldIds, more, lost }`;
