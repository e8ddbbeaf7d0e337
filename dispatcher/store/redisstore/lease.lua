#!lua flags=allow-oom
-- Acquires, renews or releases the lease, and returns {holder, term, seq}.
-- KEYS: the head, the spaces of an unfinished rewrite, the spaces in force.
local action, format, token, ttl = ARGV[1], tonumber(ARGV[2]), ARGV[3], tonumber(ARGV[4])
local seenTerm, seenSeq, dead, acceptLoss = tonumber(ARGV[5]), tonumber(ARGV[6]), ARGV[7], ARGV[8] == '1'

local head = KEYS[1]
local stored = redis.call('HMGET', head, 'format', 'token', 'expires', 'term', 'seq')
if (tonumber(stored[1]) or 0) > format then
  return redis.error_reply('FORMAT is newer')
end
local owner, expires = stored[2] or '', tonumber(stored[3]) or 0
local term, seq = tonumber(stored[4]) or 0, tonumber(stored[5]) or 0

local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local behind = term < seenTerm or (term == seenTerm and seq < seenSeq)
local owned = owner ~= '' and owner == token

local function holder()
  return now < expires and owner or ''
end

-- Lua's own conversion keeps only 14 digits.
local function digits(n)
  return string.format('%.0f', n)
end

local function grant()
  if not owned then
    redis.call('UNLINK', unpack(KEYS, 2, (#KEYS + 1) / 2))
    redis.call('HDEL', head, 'staging')
  end
  owner, expires = token, now + ttl
  redis.call('HSET', head, 'format', format, 'token', owner,
    'expires', digits(expires), 'term', digits(term), 'seq', digits(seq))
end

if action == 'acquire' then
  -- Redis does not undo a script that fails midway, so rule out now what could
  -- stop a commit: a key of another type, or a command that is not allowed.
  for _, key in ipairs(KEYS) do
    redis.call('HLEN', key)
    for _, command in ipairs({{'HSET', key, 'f', 'v'}, {'HDEL', key, 'f'}, {'UNLINK', key}, {'RENAME', key, key}}) do
      if not redis.acl_check_cmd(unpack(command)) then
        return redis.error_reply('NOPERM to run ' .. command[1] .. ' on ' .. key)
      end
    end
  end
  if (owned or holder() == '' or owner == dead) and (acceptLoss or not behind) then
    if not owned then
      term = math.max(term, seenTerm) + 1
    end
    grant()
  end
elseif action == 'renew' then
  if not owned then
    if not behind then
      return redis.error_reply('FENCED by another token')
    end
    term, seq = seenTerm, 0
  end
  grant()
elseif action == 'release' and owned then
  redis.call('HDEL', head, 'token', 'expires')
  owner = ''
end
return {holder(), digits(term), digits(seq)}
