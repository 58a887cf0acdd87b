/** What every script may use. `call` names the command that failed, which Redis 7.0 leaves out. */
export const PRELUDE = `
local function call(command, ...)
  local reply = redis.pcall(command, ...)
  if type(reply) == 'table' and reply.err then error(command .. ': ' .. reply.err, 0) end
  return reply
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
local function hasGroup(stream, group)
  local failure = redis.pcall('XPENDING', stream, group, '-', '+', 1).err
  if failure and not string.find(failure, 'NOGROUP') then error('XPENDING: ' .. failure, 0) end
  return not failure
end
`;
