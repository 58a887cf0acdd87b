import { PRELUDE } from './prelude.js';

/** A server that is out of memory refuses XGROUP CREATE even if the group exists. */
export const DECLARE = `${PRELUDE}
if not hasGroup(KEYS[1], ARGV[1]) then call('XGROUP', 'CREATE', KEYS[1], ARGV[1], '0', 'MKSTREAM') end`;

/** Removes the group from the stream KEYS[1], and the other keys. Returns nothing if none of it was there. */
export const DELETE = `${PRELUDE}
local found = hasGroup(KEYS[1], ARGV[1]) and call('XGROUP', 'DESTROY', KEYS[1], ARGV[1])
return call('UNLINK', unpack(KEYS, 2)) > 0 or found`;

/** Returns a Depth as JSON, or nothing if there is no such group. Only Redis 7 counts a group's lag. */
export const DEPTH = `${PRELUDE}
local stream, letters, due, taken, group = KEYS[1], KEYS[2], KEYS[4], KEYS[5], ARGV[1]
if not hasGroup(stream, group) then return end
local info
for _, list in ipairs(call('XINFO', 'GROUPS', stream)) do
  if record(list).name == group then info = record(list) end
end
local pending, released = call('XPENDING', stream, group), 0
for _, consumer in ipairs(pending[4] or {}) do
  if consumer[1] == 'released' then released = tonumber(consumer[2]) end
end
local unread = call('XRANGE', stream, '(' .. info['last-delivered-id'], '+', 'COUNT', 1)[1]
local lag = not unread and 0 or info.lag
local oldest = pending[2] or (unread and unread[1])
local retaken = call('HLEN', taken)
return cjson.encode({
  waiting = lag and lag + released or nil,
  unacknowledged = pending[1] - released + retaken,
  retrying = call('ZCARD', due) - retaken,
  deadLetters = call('XLEN', letters),
  oldestAgeMs = oldest and math.max(0, now() - string.match(oldest, '%d+')) or nil,
})`;

/** Counts a run of the suspect ARGV[1]. EXPIRE also comes first, as a write that a full server allows. */
export const RAISE = `${PRELUDE}
call('EXPIRE', KEYS[1], 86400)
local count = call('HINCRBY', KEYS[1], ARGV[1], 1)
call('EXPIRE', KEYS[1], 86400)
return count`;
