import { PRELUDE } from './prelude.js';

/** Adds each argument as an entry. One command for a batch costs the client far less than a pipeline does. */
export const APPEND = `for _, body in ipairs(ARGV) do redis.call('XADD', KEYS[1], '*', 'event', body) end`;

/**
 * The rest are steps that must be atomic. Each gets the stream as its key, and the group and this consumer
 * as its first two arguments.
 *
 * Redis 7 drops a claimed entry from the pending list without a word if it no longer exists, and Redis 6.2
 * keeps it there for ever. So each script looks out for such entries.
 *
 * All must work on a server that is out of memory, since consuming is what frees it. Redis 6.2 refuses
 * DELCONSUMER then, and the name is forgotten later.
 */
const MEMBER = `${PRELUDE}
local stream, group, me = KEYS[1], ARGV[1], ARGV[2]
local function find(id) return call('XRANGE', stream, id, id)[1] end
local function heldBy(name) return call('XPENDING', stream, group, '-', '+', 1000000, name) end
`;

/** Fails unless the user may do all that it takes to finish an entry, before any handler has run. */
export const TRY_RIGHTS = `${MEMBER}
find('0-0')
call('XACK', stream, group, '0-0')
call('XCLAIM', stream, group, me, 0, '0-0', 'JUSTID')
call('XREADGROUP', 'GROUP', group, me, 'STREAMS', stream, '0')`;

/**
 * Resets the idle time of this consumer's entries. JUSTID reads no body, and leaves the delivery count
 * alone. Returns the ids that Redis 7 dropped.
 */
export const RENEW = `${MEMBER}
local gone = {}
for _, pending in ipairs(heldBy(me)) do
  if #call('XCLAIM', stream, group, me, 0, pending[1], 'JUSTID') == 0 then gone[#gone + 1] = pending[1] end
end
return gone`;

/** Makes the entries ARGV[3] onward claimable at once, as if this consumer had never had them. */
export const GIVE_BACK = `${MEMBER}
for i = 3, #ARGV do
  local id = ARGV[i]
  local pending = call('XPENDING', stream, group, id, id, 1, me)[1]
  if pending and find(id) then
    call('XCLAIM', stream, group, 'released', 0, id, 'TIME', 1, 'RETRYCOUNT', pending[4] - 1, 'JUSTID')
  end
end`;

/**
 * Takes up to ARGV[4] entries that others have left idle for ARGV[3] ms, looking at ARGV[5] at most.
 * Returns them as { id, fields, deliveries }, and the ids of those that no longer exist.
 */
export const CLAIM = `${MEMBER}
local taken, gone = {}, {}
for _, pending in ipairs(call('XPENDING', stream, group, 'IDLE', ARGV[3], '-', '+', ARGV[5])) do
  if #taken == tonumber(ARGV[4]) then break end
  local id, deliveries = pending[1], pending[4] + 1
  if pending[2] ~= me then
    local entry = find(id)
    if entry then
      call('XCLAIM', stream, group, me, 0, id, 'RETRYCOUNT', deliveries, 'JUSTID')
      taken[#taken + 1] = { id, entry[2], deliveries }
    else
      call('XACK', stream, group, id)
      gone[#gone + 1] = id
    end
  end
end
return { taken, gone }`;

/** Makes the entries of consumer ARGV[3] claimable at once, and removes it. Returns the ids that no longer exist. */
export const RELEASE = `${MEMBER}
local gone = {}
for _, pending in ipairs(heldBy(ARGV[3])) do
  if find(pending[1]) then
    call('XCLAIM', stream, group, 'released', 0, pending[1], 'TIME', 1, 'JUSTID')
  else
    gone[#gone + 1] = pending[1]
  end
end
redis.pcall('XGROUP', 'DELCONSUMER', stream, group, ARGV[3])
return gone`;

/** Forgets consumers that hold nothing and have been idle for ARGV[3] ms. A live one returns at its next read. */
export const FORGET = `${MEMBER}
for _, list in ipairs(call('XINFO', 'CONSUMERS', stream, group)) do
  local consumer = record(list)
  if consumer.pending == 0 and consumer.idle > tonumber(ARGV[3]) then
    redis.pcall('XGROUP', 'DELCONSUMER', stream, group, consumer.name)
  end
end`;

/** Removes what lies before the oldest entry that any group has yet to read or acknowledge. */
export const TRIM = `${MEMBER}
local keep, keepTime, keepCount, acknowledged
for _, list in ipairs(call('XINFO', 'GROUPS', stream)) do
  local other = record(list)
  local function consider(id, done)
    local time, count = string.match(id, '(%d+)-(%d+)')
    time, count = tonumber(time), tonumber(count) + (done and 0.5 or 0)
    if not keep or time < keepTime or (time == keepTime and count < keepCount) then
      keep, keepTime, keepCount, acknowledged = id, time, count, done
    end
  end
  consider(other['last-delivered-id'], true)
  if other.pending > 0 then consider(call('XPENDING', stream, other.name)[2], false) end
end
if not keep then return end
if acknowledged then keep = string.match(keep, '%d+') .. '-' .. string.format('%d', keepCount + 0.5) end
call('XTRIM', stream, 'MINID', keep)`;
