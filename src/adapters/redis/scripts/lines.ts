/**
 * The group's queue and each lane are a stream with a consumer group. An entry that is out is pending for its
 * member. One that came back, or that was read while its key was with another member, is pending for the consumer
 * `waiting`. Three sets say which waiting entry may go to whom. `<at>` is an entry's id in a form that sorts.
 *
 *   lines   `<line> out <at> <member>` and `<line> wait <at>`. A line's first row names its owner, if it has one.
 *   heads   `<owner> <at> <line>`, for the oldest waiting entry of each line. The owner of a free line is `-`.
 *   out     `<member> <at> <line>`, to find the line of an entry that is acknowledged or comes back.
 *
 * A line is a key with its length in front. Entries with no key wait in the line `-`, which nobody ever owns. A new
 * entry of an unordered group is in none of the sets. `edit` makes any change to a line and keeps `heads` true.
 */
export const LINES = String.raw`
local FREE = '-'
local lost = {}
local function lineNamed(name) return #name .. ':' .. name end
local function position(id)
  local time, count = string.match(id, '(%d+)-(%d+)')
  return string.char(64 + #time) .. time .. string.char(64 + #count) .. count
end
local function idAt(at) return table.concat({ string.match(at, '(%d+)%u(%d+)') }, '-') end
local function fieldsOf(q, id) return (call('XRANGE', q.stream, id, id)[1] or {})[2] end
local function ownerOf(q, line) return string.match(rest(q.lines, line .. ' ') or '', '^out %w+ (.*)') end
local function headOf(q, line)
  local at = rest(q.lines, line .. ' wait ')
  return at and (ownerOf(q, line) or FREE) .. ' ' .. at .. ' ' .. line
end
local function edit(q, line, change)
  local before = headOf(q, line)
  change()
  local after = headOf(q, line)
  if before == after then return end
  if before then call('ZREM', q.heads, before) end
  if after then call('ZADD', q.heads, '0', after) end
end
local function enqueue(q, line, at)
  edit(q, line, function() call('ZADD', q.lines, '0', line .. ' wait ' .. at) end)
end
-- Rows are written together, since a command costs far more than a row.
local function inBulk(command, set, list)
  for from = 1, #list, 2000 do call(command, set, unpack(list, from, math.min(from + 1999, #list))) end
end
-- Each claim is { line, at }. The caller sees to the heads.
local function markOut(q, claims, member)
  local lines, out = {}, {}
  for i, claim in ipairs(claims) do
    local line, at = claim[1], claim[2]
    lines[2 * i - 1], lines[2 * i] = '0', line .. ' out ' .. at .. ' ' .. member
    out[2 * i - 1], out[2 * i] = '0', member .. ' ' .. at .. ' ' .. line
  end
  inBulk('ZADD', q.lines, lines)
  inBulk('ZADD', q.out, out)
end
local function claim(q, line, at, member)
  if line ~= FREE then edit(q, line, function() markOut(q, { { line, at } }, member) end) end
end
-- Undoes markOut, and frees the lines of which the member has nothing else out. Returns the line of each position.
local function markIn(q, positions, member)
  local lineAt, touched, lines, out, rowAt = {}, {}, {}, {}, {}
  -- Entries mostly finish in the order in which they went out, so one read finds most of their rows.
  local first, last = '[' .. member .. ' ' .. positions[1], '(' .. member .. '!'
  for _, row in ipairs(call('ZRANGE', q.out, first, last, 'BYLEX', 'LIMIT', '0', #positions)) do
    rowAt[string.match(row, '%w+', #member + 2)] = row
  end
  for _, at in ipairs(positions) do
    local row = rowAt[at] or rows(q.out, member .. ' ' .. at .. ' ', '1')[1]
    if row then
      local line = string.sub(row, #member + #at + 3)
      lineAt[at], touched[line] = line, true
      lines[#lines + 1], out[#out + 1] = line .. ' out ' .. at .. ' ' .. member, row
    end
  end
  inBulk('ZREM', q.lines, lines)
  inBulk('ZREM', q.out, out)
  for line in pairs(rest(q.heads, member .. ' ') and touched or {}) do
    local owner, head = string.match(headOf(q, line) or '', '^(%S+)(.*)')
    if owner and owner ~= member then
      call('ZREM', q.heads, member .. head)
      call('ZADD', q.heads, '0', owner .. head)
    end
  end
  return lineAt
end
local function assign(q, id, consumer, deliveries)
  call('XCLAIM', q.stream, group, consumer, '0', id, 'RETRYCOUNT', deliveries, 'FORCE', 'JUSTID')
end
local function pendingFor(q, consumer) return call('XPENDING', q.stream, group, '-', '+', 1e9, consumer) end
local function lose(q, id)
  call('XACK', q.stream, group, id)
  lost[#lost + 1] = id
end

-- An event of Headgate's own whose key needs no escapes. That is most, and a pattern costs far less than parsing.
local AS_WE_WRITE = '^{"specversion":"1.0","id":"[^"]*","source":"[^"]*","type":"[^"]*","time":"[^"]*",'
  .. '"datacontenttype":"application/json","partitionkey":"([^"\\]*)","data":'
-- If the key comes before the data, that is not parsed. Redis's parser refuses half a surrogate pair.
local function keyIn(json)
  local ok, event = pcall(cjson.decode, json)
  if not ok then ok, event = pcall(cjson.decode, (string.gsub(json, '\\u[dD][89a-fA-F]%x%x', '\\ufffd'))) end
  return ok and type(event) == 'table' and type(event.partitionkey) == 'string' and event.partitionkey
end
local function lineIn(fields)
  local own = #fields == 2 and fields[1] == 'event' and string.match(fields[2], AS_WE_WRITE)
  if own then return lineNamed(own) end
  local body, attributes = nil, {}
  for i = 1, #fields, 2 do
    if fields[i] == 'event' then body = body or fields[i + 1] else
      local name = string.lower(fields[i])
      attributes[string.match(name, '^ce[_-](.*)') or string.match(name, '^cloudevents[_:](.*)') or ''] = fields[i + 1]
    end
  end
  local name = attributes.specversion and attributes.partitionkey
  if not name and body and string.find(body, '"partitionkey"', 1, true) then
    local from, data = string.find(body, '{', 1, true) or 1, string.find(body, ',"data":', 1, true)
    name = data and keyIn(string.sub(body, from, data - 1) .. '}') or keyIn(string.sub(body, from))
  end
  return name and lineNamed(name) or FREE
end

local ordered = all('ordered')
-- Makes an entry that is pending for a consumer wait in its place.
local function putBack(q, id, consumer, deliveries)
  local at, fields = position(id), fieldsOf(q, id)
  local line = markIn(q, { at }, consumer)[at]
  if not fields then return lose(q, id) end
  assign(q, id, 'waiting', deliveries)
  enqueue(q, line or q.lane == '' and ordered[1] and lineIn(fields) or FREE, at)
end
`;
