#!lua flags=allow-oom
-- Applies one batch.
-- KEYS: the head, then the hashes to write to. For a rewrite those are all of
--   its spaces, and all the spaces in force follow.
-- ARGV: token, seq, kind, then for each hash: the number of sets, the number of
--   deletes, the keys and values to set, and the keys to delete.
local LIVE, BEGIN, SWITCH = '0', '1', '3'
local CHUNK = 1000 -- unpack fails near 8,000 values
local call, KEYS, ARGV = redis.call, KEYS, ARGV
local head, seq, kind = KEYS[1], tonumber(ARGV[2]), ARGV[3]

local stored = call('HMGET', head, 'token', 'seq', 'staging')
if stored[1] ~= ARGV[1] then
  return redis.error_reply('FENCED by another token')
end
local last = tonumber(stored[2])
if seq <= last then
  -- A resend. The write changes nothing, but WAIT covers only what its own
  -- connection wrote, and the first try may have come over another.
  call('HSET', head, 'seq', stored[2])
  return 0
end

local spaces = (#KEYS - 1) / 2
if kind == BEGIN then
  call('UNLINK', unpack(KEYS, 2, 1 + spaces))
  call('HSET', head, 'staging', '1')
elseif seq > last + 1 or (kind ~= LIVE and not stored[3]) then
  return redis.error_reply('GAP before this commit')
end

local at, hash = 4, 2
while ARGV[at] do
  local sets = at + 2
  local deletes = sets + 2 * ARGV[at]
  at = deletes + ARGV[at + 1]
  for i = sets, deletes - 1, CHUNK do
    call('HSET', KEYS[hash], unpack(ARGV, i, math.min(i + CHUNK, deletes) - 1))
  end
  for i = deletes, at - 1, CHUNK do
    call('HDEL', KEYS[hash], unpack(ARGV, i, math.min(i + CHUNK, at) - 1))
  end
  hash = hash + 1
end

if kind == SWITCH then
  for i = 2, 1 + spaces do
    call('UNLINK', KEYS[i + spaces]) -- RENAME would free it while everyone waits
    if call('HLEN', KEYS[i]) > 0 then
      call('RENAME', KEYS[i], KEYS[i + spaces])
    end
  end
  call('HDEL', head, 'staging')
end
call('HSET', head, 'seq', ARGV[2])
return 0
