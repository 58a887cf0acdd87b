import { LINES } from './lines.js';
import { AS_MEMBER, EVEN_IF_FULL, PRELUDE } from './prelude.js';
import { HAS_MORE, STATE, type StateReply } from './state.js';

/**
 * `retire` removes a member, and makes all that it had out wait in its place. `sweep` does so for each member whose
 * lease has run out, and for any other consumer that has entries, as those that an earlier release left.
 * Redis 6.2 refuses DELCONSUMER when it is out of memory, which leaves only a name behind.
 *
 * `sweep` also moves the retries that release 0.1 stored, once they are due, to the stream, marked for this group.
 */
const UPKEEP = `${LINES}${STATE}
local function retire(member)
  for _, lane in ipairs({ '', unpack(all('lanes')) }) do
    local q = queue(lane)
    if exists(q) then
      for _, pending in ipairs(pendingFor(q, member)) do putBack(q, pending[1], member, pending[4]) end
      redis.pcall('XGROUP', 'DELCONSUMER', q.stream, group, member)
    end
    for _, row in ipairs(rows(q.out, member .. ' ')) do markIn(q, { string.match(row, ' (%w+)') }, member) end
  end
  call('ZREM', key('members'), member)
  local announcement = rows(key('announcements'), member .. ' ')[1]
  if announcement then
    call('ZREM', key('announcements'), announcement)
    raiseVersion()
  end
end
local function sweep()
  local time, known = now(), { waiting = true, arriving = true }
  for _, member in ipairs(call('ZRANGE', key('members'), 0, time, 'BYSCORE')) do retire(member) end
  for _, member in ipairs(all('members')) do known[member] = true end
  for _, consumer in ipairs(call('XPENDING', stream, group)[4] or {}) do
    if not known[consumer[1]] then retire(consumer[1]) end
  end

  local retries, due = { stream = key('retries') }, key('retries-due')
  local ids = call('ZRANGE', due, '-inf', time, 'BYSCORE', 'LIMIT', 0, 1000)
  for _, id in ipairs(ids) do
    local fields = fieldsOf(retries, id)
    if fields then call('XADD', stream, '*', 'group', group, unpack(fields)) end
    call('XDEL', retries.stream, id)
    call('ZREM', due, id)
  end
  if ids[1] and call('ZCARD', due) == 0 then call('UNLINK', retries.stream, key('retries-taken')) end
end
`;

/** Fails unless the user may run each command that a member needs and that joining does not run anyway. */
const TRY_RIGHTS = `
local nothing = key('nothing')
call('XADD', nothing, 'NOMKSTREAM', '*', 'event', '')
call('XRANGE', nothing, '-', '+')
call('XLEN', nothing)
call('XDEL', nothing, '0-0')
call('ZCARD', nothing)
call('UNLINK', nothing)
call('XACK', stream, group, '0-0')
call('XCLAIM', stream, group, me, 0, '0-0', 'JUSTID')
call('XREADGROUP', 'GROUP', group, me, 'STREAMS', stream, '0')
local failure = redis.pcall('XGROUP', 'CREATE', stream, group, '0').err
if not string.find(failure, 'BUSYGROUP') then error('XGROUP: ' .. failure, 0) end
`;

/**
 * Adds this member, with a lease of ARGV[3] ms, and retires the names ARGV[4] onward. Like the next two scripts,
 * it returns the ids of entries that should have come back and no longer exist.
 */
export const JOIN = `${PRELUDE}${EVEN_IF_FULL}${UPKEEP}${TRY_RIGHTS}
call('ZADD', key('members'), now() + ARGV[3], me)
for i = 4, #ARGV do retire(ARGV[i]) end
sweep()
return lost`;

/** Makes this member's lease last for ARGV[3] ms more. */
export const RENEW = `${PRELUDE}${AS_MEMBER}${UPKEEP}
call('ZADD', key('members'), now() + ARGV[3], me)
sweep()
return lost`;

export const LEAVE = `${PRELUDE}${EVEN_IF_FULL}${UPKEEP}
retire(me)
return lost`;

export const ANNOUNCE = `${PRELUDE}${AS_MEMBER}${STATE}
local before, after = rows(key('announcements'), me .. ' ')[1], me .. ' ' .. ARGV[3]
if before == after then return end
if before then call('ZREM', key('announcements'), before) end
call('ZADD', key('announcements'), 0, after)
raiseVersion()`;

export type LookReply = [state: StateReply | null, lanesWithMore: Buffer[]];

/** Tells what other members have changed since the version ARGV[3], and which of the lanes ARGV[4] onward have more. */
export const LOOK = `${PRELUDE}${STATE}${HAS_MORE}
local more = {}
if call('XPENDING', stream, group, '-', '+', 1, 'arriving')[1] then more[1] = '' end
for i = 4, #ARGV do more[#more + 1] = hasMore(queue(ARGV[i])) and ARGV[i] end
return { stateSince(ARGV[3]), more }`;
