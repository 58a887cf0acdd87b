import { LINES } from './lines.js';
import { EVEN_IF_FULL, PRELUDE } from './prelude.js';
import { STATE } from './state.js';

/** A server that is out of memory refuses XGROUP CREATE even if the group exists. */
export const DECLARE = `${PRELUDE}
if not exists(main) then call('XGROUP', 'CREATE', stream, group, '0', 'MKSTREAM') end`;

const REMOVE = `
local function remove(lane)
  local q = queue(lane)
  call('UNLINK', q.stream, q.lines, q.heads, q.out, q.notes)
  call('ZREM', key('lanes'), lane)
end
`;

export const REMOVE_LANE = `${PRELUDE}${REMOVE} remove(ARGV[3])`;

/** Removes the group with all its keys. Returns nothing if none of it was there. */
export const DELETE = `${PRELUDE}${REMOVE}
local found = exists(main) and call('XGROUP', 'DESTROY', stream, group) or 0
for _, lane in ipairs(all('lanes')) do remove(lane) end
found = found + call('UNLINK', main.lines, main.heads, main.out)
local parts = 'dead-letters suspects record ordered version members announcements retries retries-due retries-taken'
for part in string.gmatch(parts, '%S+') do found = found + call('UNLINK', key(part)) end
return found > 0`;

export const READ = `${PRELUDE}${STATE} return stateSince()`;

/**
 * Stores the record of revision ARGV[3], with the text ARGV[4] and the ordered lanes ARGV[5] onward. If the group
 * needed no order until now, each unfinished entry of its queue joins the line of its key.
 */
export const SAVE = `${PRELUDE}${EVEN_IF_FULL}${LINES}${STATE}
local stored = storedRecord()
if (stored[2] or 0) + 1 ~= tonumber(ARGV[3]) then return false end
call('UNLINK', key('record'), key('ordered'))
call('ZADD', key('record'), ARGV[3], ARGV[4])
for i = 5, #ARGV do call('ZADD', key('ordered'), i, ARGV[i]) end
raiseVersion()

if ordered[1] or not ARGV[5] or not exists(main) then return true end
for _, pending in ipairs(call('XPENDING', stream, group, '-', '+', 1e9)) do
  local at, consumer = position(pending[1]), pending[2]
  local line = lineIn(fieldsOf(main, pending[1]) or {})
  if consumer == 'waiting' then
    edit(main, FREE, function() call('ZREM', main.lines, FREE .. ' wait ' .. at) end)
    enqueue(main, line, at)
  elseif consumer ~= 'arriving' then
    claim(main, line, at, consumer)
  end
end
return true`;

const MEASURE = `
local function measure(q)
  local pending, back = call('XPENDING', q.stream, group), 0
  local holdsNothing = { waiting = true, arriving = true, released = true }
  for _, consumer in ipairs(pending[4] or {}) do
    if holdsNothing[consumer[1]] then back = back + consumer[2] end
  end
  return pending[1] - back, back, pending[2]
end
local function ageOf(id) return id and math.max(0, now() - string.match(id, '%d+')) or nil end
`;

/** Returns a Depth as JSON, or nothing if there is no such group. Only Redis 7 counts a group's lag. */
export const DEPTH = `${PRELUDE}${MEASURE}
if not exists(main) then return end
local info
for _, list in ipairs(call('XINFO', 'GROUPS', stream)) do
  if record(list).name == group then info = record(list) end
end
local out, back, oldest = measure(main)
local unread = call('XRANGE', stream, '(' .. info['last-delivered-id'], '+', 'COUNT', 1)[1]
local lag = not unread and 0 or info.lag
return cjson.encode({
  waiting = lag and lag + back or nil,
  unacknowledged = out,
  retrying = call('ZCARD', key('retries-due')),
  deadLetters = call('XLEN', key('dead-letters')),
  oldestAgeMs = ageOf(oldest or unread and unread[1]),
})`;

/** Returns the QueueDepth of the lane ARGV[3] as JSON. */
export const LANE_DEPTH = `${PRELUDE}${MEASURE}
local q = queue(ARGV[3])
local out = exists(q) and measure(q) or 0
local oldest = call('XRANGE', q.stream, '-', '+', 'COUNT', 1)[1]
return cjson.encode({ waiting = call('XLEN', q.stream) - out, unacknowledged = out, oldestAgeMs = ageOf(oldest and oldest[1]) })`;

/** Counts a run of the suspect ARGV[3]. */
export const RAISE = `${PRELUDE}${EVEN_IF_FULL}
local count = call('HINCRBY', key('suspects'), ARGV[3], 1)
call('EXPIRE', key('suspects'), 86400)
return count`;
