import { LINES } from './lines.js';
import { AS_MEMBER, PRELUDE } from './prelude.js';
import { STATE, type StateReply } from './state.js';

/** A first delivery of an entry with no other field is only its body, which costs the client far less. */
export type TakenEntry = Buffer | [fields: Buffer[], attempt: number, behind: Buffer[], note?: Buffer];

export type TakeReply = [
  state: StateReply | null,
  ids: Buffer,
  entries: TakenEntry[],
  lost: Buffer[],
  isCutShort: 1 | null,
];

/**
 * Takes up to ARGV[5] entries from the lane ARGV[4], or from the group's queue if that is empty. ARGV[3] is the
 * version that the member knows, and ARGV[6] onward are the lines to pass over.
 *
 * Entries that wait go first, oldest first. The group's queue then reads new ones, and makes those wait whose key
 * is with another member. It stops short after some of those, so that the server is never busy for long.
 */
export const TAKE = String.raw`${PRELUDE}${AS_MEMBER}${LINES}${STATE}
local q, max = queue(ARGV[4]), tonumber(ARGV[5])
local ids, entries, claims, except, lanes = {}, {}, {}, {}, {}
for i = 6, #ARGV do except[lineNamed(ARGV[i])] = true end
if q.lane == '' then
  for _, lane in ipairs(ordered) do
    if call('ZCARD', queue(lane).lines) > 0 then lanes[#lanes + 1] = queue(lane) end
  end
  for _, pending in ipairs(pendingFor(q, 'arriving')) do putBack(q, pending[1], 'arriving', 0) end
end

local function flushClaims()
  markOut(q, claims, me)
  claims = {}
end
local function handOut(id, fields, line, attempt, note)
  local behind
  if line ~= FREE then
    claims[#claims + 1] = { line, position(id) }
    for _, lane in ipairs(lanes) do
      if rest(lane.lines, line .. ' ') then
        behind = behind or {}
        behind[#behind + 1] = lane.lane
      end
    end
  end
  local isPlain = #fields == 2 and fields[1] == 'event' and attempt == 1 and not behind and not note
  ids[#ids + 1] = id
  entries[#ids] = isPlain and fields[2] or { fields, attempt, behind or {}, note }
end

local function headAfter(owner, at)
  local from, to = '(' .. owner .. ' ' .. at .. '!', '(' .. owner .. ' \255'
  local row = call('ZRANGE', q.heads, from, to, 'BYLEX', 'LIMIT', '0', '1')[1]
  return row and { string.match(row, '^%S+ (%w+) (.*)') }
end
-- Lua compares text by the server's locale, and positions sort by their bytes.
local function isBefore(a, b)
  local i = 1
  while i < #a and string.byte(a, i) == string.byte(b, i) do i = i + 1 end
  return string.byte(a, i) < string.byte(b, i)
end
local free, mine, hasNotes = headAfter(FREE, ''), headAfter(me, ''), call('ZCARD', q.notes) > 0
while #ids < max and (free or mine) do
  local isFree = free and (not mine or isBefore(free[1], mine[1]))
  local at, line = unpack(isFree and free or mine)
  local id, following = idAt(at), nil
  local fields = not except[line] and fieldsOf(q, id)
  if fields then
    call('ZREM', q.heads, (isFree and FREE or me) .. ' ' .. at .. ' ' .. line)
    call('ZREM', q.lines, line .. ' wait ' .. at)
    following = rest(q.lines, line .. ' wait ')
    if following then call('ZADD', q.heads, '0', (line == FREE and FREE or me) .. ' ' .. following .. ' ' .. line) end
    local pending = call('XPENDING', q.stream, group, id, id, '1')[1]
    local attempt = (pending and pending[4] or 0) + 1
    assign(q, id, me, attempt)
    handOut(id, fields, line, attempt, hasNotes and rest(q.notes, at .. ' ') or nil)
  elseif not except[line] then
    flushClaims()
    edit(q, line, function() call('ZREM', q.lines, line .. ' wait ' .. at) end)
    lose(q, id)
  end
  if isFree then free = headAfter(FREE, at) end
  if following or not isFree then mine = headAfter(me, at) end
end

local function hasRows(from, to) return call('ZRANGE', q.out, from, to, 'BYLEX', 'LIMIT', '0', '1')[1] end
local othersHaveKeys = ordered[1] and (hasRows('-', '(' .. me) or hasRows('(' .. me .. '!', '+'))
local passed, passedBytes, isCutShort = 0, 0, false
while q.lane == '' and #ids < max and not isCutShort do
  local wanted = max - #ids
  local reply = call('XREADGROUP', 'GROUP', group, me, 'COUNT', wanted, 'STREAMS', stream, '>')
  local read = reply and reply[1][2] or {}
  for _, entry in ipairs(read) do
    local id, fields = entry[1], entry[2]
    local line = ordered[1] and lineIn(fields) or FREE
    if line == FREE or not othersHaveKeys or (ownerOf(q, line) or me) == me then handOut(id, fields, line, 1)
    else
      assign(q, id, 'waiting', 0)
      enqueue(q, line, position(id))
      passed, passedBytes = passed + 1, passedBytes + #fields[2]
    end
  end
  if #read < wanted then break end
  isCutShort = passed >= 500 or passedBytes >= 4e6
end
flushClaims()
return { stateSince(ARGV[3]), table.concat(ids, ' '), entries, lost, isCutShort }`;
