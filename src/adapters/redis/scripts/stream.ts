import { CALL, PRELUDE } from './prelude.js';

/** Adds each line of ARGV[1] as an entry. One command with one argument costs the client far less than a pipeline. */
export const APPEND = String.raw`
local text, from = ARGV[1], 1
while from <= #text do
  local to = string.find(text, '\n', from, true)
  redis.call('XADD', KEYS[1], '*', 'event', string.sub(text, from, to - 1))
  from = to + 1
end`;

/**
 * Stores the wish that nobody trims the stream, or with ARGV[1] 'true' takes it back. ZREM comes first either way,
 * as a write that a server allows when it is out of memory.
 */
export const SET_TRIM = `${CALL}
local stream = KEYS[1]
call('ZREM', stream .. ':keep', ARGV[1] == 'true' and 'history' or '')
if ARGV[1] == 'false' then call('ZADD', stream .. ':keep', 0, 'history') end`;

/** Removes what lies before the oldest entry that any group has yet to read or acknowledge, unless it is to be kept. */
export const TRIM = `${PRELUDE}
if call('ZCARD', stream .. ':keep') > 0 then return end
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
