/** Like `redis.call`, but it names the command that failed, which Redis 7.0 leaves out. */
export const CALL = `
local function call(command, ...)
  local reply = redis.pcall(command, ...)
  if type(reply) == 'table' and reply.err then error(command .. ': ' .. reply.err, 0) end
  return reply
end
`;

/**
 * What the scripts of a group begin with. Each gets the stream as its one key, and derives the others from it.
 * Its first two arguments are the group and this member's name, which is empty if the connection has not joined.
 *
 * Nearly all state is kept in sorted sets of equal scores, as rows of text that are found by their beginning.
 * That takes few commands, and so few rights.
 */
export const PRELUDE = String.raw`${CALL}
local stream, group, me = KEYS[1], ARGV[1], ARGV[2]
local function key(part) return stream .. ':' .. part .. ':' .. group end
local function all(part) return call('ZRANGE', key(part), 0, -1) end
local function rows(set, prefix, limit)
  return call('ZRANGE', set, '[' .. prefix, '(' .. prefix .. '\255', 'BYLEX', 'LIMIT', 0, limit or '-1')
end
local function rest(set, prefix)
  local row = rows(set, prefix, '1')[1]
  return row and string.sub(row, #prefix + 1)
end
local function record(list)
  local fields = {}
  for i = 1, #list, 2 do fields[list[i]] = list[i + 1] end
  return fields
end
local function now()
  local time = call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end
local function queue(lane)
  local part = lane == '' and 'queue' or 'lane-' .. lane
  return { lane = lane, stream = lane == '' and stream or key(part), lines = key(part .. '.lines'),
    heads = key(part .. '.heads'), out = key(part .. '.out'), notes = key(part .. '.notes') }
end
local function exists(q)
  local failure = redis.pcall('XPENDING', q.stream, group, '-', '+', 1).err
  if failure and not string.find(failure, 'NOGROUP') then error('XPENDING: ' .. failure, 0) end
  return not failure
end
local main = queue('')
`;

/**
 * A script that has written once may go on writing to a server that is out of memory, and consuming is what frees
 * such a server. So this write, which changes nothing, comes first.
 */
export const EVEN_IF_FULL = `call('ZREM', key('members'), '')`;

/** Ends the script if this member's lease was taken from it, since others may have its messages by now. */
export const AS_MEMBER = `${EVEN_IF_FULL}
if me ~= '' and not call('ZADD', key('members'), 'XX', 'INCR', 0, me) then
  error('the group no longer lists this process. It was silent for claimIdleMs, or the group was deleted', 0)
end`;
