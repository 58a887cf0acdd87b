import { PRELUDE } from './prelude.js';

/**
 * Each of these gets a group's three retry keys. A script that has written once may go on writing to a
 * server that is out of memory. So they begin with a write that changes nothing: an entry whose retry could
 * not be stored would stop the trimming that frees the server.
 */
const RETRIES = `${PRELUDE}
local messages, due, taken = KEYS[1], KEYS[2], KEYS[3]
call('ZREM', due, '')
`;

/** Fails unless the user may run every command of the scripts below. It leaves nothing behind. */
export const TRY_RIGHTS = `${RETRIES}
call('HDEL', taken, '')
call('HINCRBY', taken, '', 0)
call('HDEL', taken, '')
call('ZADD', due, 'XX', now(), '')
call('ZRANGE', due, 0, 0)
call('XDEL', messages, '0-0')`;

/**
 * Stores messages. Each is given as its pause in ms, the length of its list of fields, and that list. Their
 * times differ by a fraction, since Redis would order equal ones as text, with the tenth before the second.
 */
export const POSTPONE = `${RETRIES}
local time, at = now(), 1
while at <= #ARGV do
  local last = at + 1 + ARGV[at + 1]
  call('ZADD', due, time + ARGV[at] + 1 + at / #ARGV, call('XADD', messages, '*', unpack(ARGV, at + 2, last)))
  at = last + 1
end`;

/**
 * Takes up to ARGV[1] messages that are due, by making them due again in ARGV[2] ms. Returns them as
 * { id, fields, deliveries }, and the ms until the next is due.
 */
export const TAKE = `${RETRIES}
local time, entries = now(), {}
for _, id in ipairs(call('ZRANGE', due, '-inf', time, 'BYSCORE', 'LIMIT', 0, ARGV[1])) do
  local entry = call('XRANGE', messages, id, id)[1]
  if entry then
    call('ZADD', due, time + ARGV[2], id)
    entries[#entries + 1] = { id, entry[2], call('HINCRBY', taken, id, 1) }
  else
    call('ZREM', due, id)
    call('HDEL', taken, id)
  end
end
local soonest = call('ZRANGE', due, 0, 0, 'WITHSCORES')[2]
return { entries, soonest and soonest - time }`;

/** Makes the messages ARGV[2] onward due in ARGV[1] ms. */
export const MAKE_DUE = `${RETRIES}
local time = now() + ARGV[1]
for i = 2, #ARGV do call('ZADD', due, 'XX', time, ARGV[i]) end`;

/** Makes the messages due at once, and takes back the count of their delivery. */
export const GIVE_BACK = `${RETRIES}
for _, id in ipairs(ARGV) do
  call('ZADD', due, 'XX', 0, id)
  if call('HINCRBY', taken, id, -1) <= 0 then call('HDEL', taken, id) end
end`;

export const FINISH = `${RETRIES}
for _, id in ipairs(ARGV) do
  call('ZREM', due, id)
  call('HDEL', taken, id)
  call('XDEL', messages, id)
end`;
