-- What the guards of one name share. A call runs one function of `api`, atomically,
-- and returns its result as JSON.
--
-- All that must stay consistent is in one hash, so that it is evicted whole or not at all:
--   version   of the protocol; every version keeps this field
--   server    the replication ID under which it was written
--   epoch     names this life of the hash
--   opened    when that began
--   term      when this primary's term began; primary.go says what that is for
--   asked     when a guard was last asked to renew it
--   head      the position of the log's last key
--   e<n>      the log: the hash of key n, then the time when it was added
--   k<hash>   the set of recent keys: the last position of that hash in the log
--   copies    the position and last beat of each copy that answers on its own
--   beat      counts their syncs
--   bits, probes, capacity, keys, ones, built   describe the central filter
local state, bitmap, builder, upload = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local version, name, id, log_keys = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4])
local expected_server, term = ARGV[5], tonumber(ARGV[6])

local UNSURE, ABSENT, MAYBE = 0, 1, 2
local IDLE_SECONDS = 60 -- how long anything outlives its guards
local CLAIM_SECONDS = 5

-- The replication ID changes when Redis restarts or a replica takes over. Either
-- may have brought back older data, so what was written under another ID is void.
-- An error that starts with READONLY makes the client drop its connection.
local info = redis.call('INFO', 'replication')
local server = string.match(info, 'master_replid:(%x+)')
if not server or not string.find(info, 'role:master', 1, true) then
  return redis.error_reply('READONLY this Redis is not a primary')
end
if name ~= 'probe' and server ~= expected_server then
  return redis.error_reply('READONLY this Redis is not the primary that the guard found')
end

local stored = redis.call('HMGET', state, 'version', 'server', 'epoch', 'head', 'bits', 'probes', 'term')
if stored[1] and stored[1] ~= version then
  return redis.error_reply('GUARDVERSION ' .. state .. ' has version ' .. stored[1])
end
local epoch, head, bits, probes, term_began
if stored[2] == server then
  epoch, head, bits, probes = stored[3], tonumber(stored[4]), tonumber(stored[5]), tonumber(stored[6])
  term_began = tonumber(stored[7])
end

local time = redis.call('TIME')
local now = time[1] * 1e6 + time[2]
local in_term = term_began and term_began <= now and now < term_began + term
if not in_term and name ~= 'probe' and name ~= 'confirm' then
  return redis.error_reply('GUARDTERM no guard has lately confirmed that this Redis is the primary')
end

-- Redis 7.2.0 to 7.2.4 hand a number such as 100000000 to a command as "1e+8".
local function digits(number)
  return string.format('%.0f', number)
end

-- Starts an epoch. Copies from the last one may still hold leases, and another primary
-- its term. A record that never moves stands for them, until a guard has seen it lapse.
local function open()
  redis.call('HSET', state, 'version', version) -- fails first, if Redis has no memory
  redis.call('UNLINK', state, bitmap, builder)
  redis.call('HSET', state, 'version', version, 'server', server, 'epoch', id .. '-' .. digits(now), 'head', 0,
    'opened', digits(now), 'copies', cjson.encode({earlier = {position = -1, beat = 0}}))
  redis.call('EXPIRE', state, IDLE_SECONDS)
end

-- One guard at a time is asked to renew the term. Once it runs low, all are.
local function asks_to_confirm()
  local age, asked = now - term_began, tonumber(redis.call('HGET', state, 'asked')) or 0
  if age < term / 5 or age < term / 2 and asked > term_began then return false end
  redis.call('HSET', state, 'asked', digits(now))
  return true
end

-- Whether the log still holds every key after a position of an epoch.
local function continues(of_epoch, position)
  return of_epoch == epoch and position <= head and position >= head - log_keys
end

local function copies()
  return cjson.decode(redis.call('HGET', state, 'copies'))
end

local function everywhere(position)
  for _, copy in pairs(copies()) do
    if copy.position < position then return false end
  end
  return true
end

-- The bitmap can be evicted alone. SETBIT would then make an empty one.
local function has_central()
  return bits and redis.call('STRLEN', bitmap) * 8 == bits
end

-- The twin of bitmap.positions in filter.go.
local function positions(hash)
  local high, low = tonumber(string.sub(hash, 1, 8), 16), tonumber(string.sub(hash, 9, 16), 16)
  local size = bits - 1
  local at, step = (high % 2^16 * 2^32 + low) % size, (high * 2^16 + math.floor(low / 2^16)) % size
  local list = {}
  for n = 1, probes do
    list[n] = digits(at)
    at, step = (at + step) % size, step + n
  end
  return list
end

local function add_central(hash)
  local set = 0
  for _, at in ipairs(positions(hash)) do
    set = set + 1 - redis.call('SETBIT', bitmap, at, 1)
  end
  if set > 0 then
    redis.call('HINCRBY', state, 'ones', set)
    redis.call('HINCRBY', state, 'keys', 1)
  end
end

local function entry(position)
  local text = redis.call('HGET', state, 'e' .. position)
  return string.sub(text, 1, 16), string.sub(text, 17)
end

local api = {}

function api.probe()
  return {server = server, micros = digits(now)}
end

-- Returns whether it ended an epoch for being too old.
function api.confirm(began, oldest_epoch)
  local void = epoch ~= nil and (tonumber(redis.call('HGET', state, 'opened')) or 0) < tonumber(oldest_epoch)
  if void or not epoch then open() end
  if void or not in_term or tonumber(began) > term_began then redis.call('HSET', state, 'term', began) end
  return void
end

function api.append(hashes, channel)
  local central, added = has_central(), digits(now)
  for i = 1, #hashes, 16 do
    local hash = string.sub(hashes, i, i + 15)
    head = head + 1
    redis.call('HSET', state, 'e' .. head, hash .. added, 'k' .. hash, head, 'head', head)
    if central then add_central(hash) end
    local old = head - log_keys
    if old > 0 then
      local member = 'k' .. entry(old)
      if tonumber(redis.call('HGET', state, member)) == old then redis.call('HDEL', state, member) end
      redis.call('HDEL', state, 'e' .. old)
    end
  end
  redis.pcall('PUBLISH', channel, '') -- only saves time, so the user need not have the channel
  return {epoch = epoch, position = head, everywhere = everywhere(head)}
end

function api.everywhere(of_epoch, position)
  return of_epoch == epoch and everywhere(tonumber(position))
end

function api.sync(of_epoch, position, limit, lapsed, is_copy, is_central, is_building)
  position = tonumber(position)
  local reply = {epoch = epoch, head = head, lost = not continues(of_epoch, position), copies = copies()}
  reply.termMicros, reply.confirm = term_began + term - now, asks_to_confirm()
  if not reply.lost then
    local hashes = {}
    for n = 1, math.min(head - position, tonumber(limit)) do
      local hash, added = entry(position + n)
      hashes[n] = hash
      reply.ageMicros = reply.ageMicros or math.max(now - added, 0)
    end
    reply.hashes = table.concat(hashes)
    for other, beat in pairs(cjson.decode(lapsed)) do
      if reply.copies[other] and reply.copies[other].beat == beat then reply.copies[other] = nil end
    end
    if is_copy == '1' then
      reply.copies[id] = {position = position, beat = redis.call('HINCRBY', state, 'beat', 1)}
    end
    redis.call('HSET', state, 'copies', cjson.encode(reply.copies))
  end
  redis.call('EXPIRE', state, IDLE_SECONDS)
  if is_central == '1' and has_central() then
    redis.call('EXPIRE', bitmap, IDLE_SECONDS)
    local f = redis.call('HMGET', state, 'capacity', 'keys', 'ones', 'built')
    reply.central = {
      bits = bits, capacity = tonumber(f[1]), keys = tonumber(f[2]), ones = tonumber(f[3]),
      ageMicros = math.min(math.abs(now - f[4]), 1e14 - 1), -- the most that cjson writes in full
    }
  end
  if is_building == '1' and redis.call('GET', builder) == id then
    redis.call('EXPIRE', builder, CLAIM_SECONDS)
  end
  return reply
end

function api.leave()
  local rest = copies()
  rest[id] = nil
  redis.call('HSET', state, 'copies', cjson.encode(rest))
  return true
end

function api.check_recent(of_epoch, position, hash)
  if not continues(of_epoch, tonumber(position)) then return UNSURE end
  return redis.call('HEXISTS', state, 'k' .. hash) == 1 and MAYBE or ABSENT
end

function api.check_central(hash)
  if not has_central() then return UNSURE end
  for _, at in ipairs(positions(hash)) do
    if redis.call('GETBIT', bitmap, at) == 0 then return ABSENT end
  end
  return MAYBE
end

function api.claim()
  redis.call('SET', builder, id, 'NX', 'EX', CLAIM_SECONDS)
  return redis.call('GET', builder) == id
end

function api.release()
  return redis.call('GET', builder) == id and redis.call('DEL', builder) == 1
end

-- A part that would leave a gap is dropped, so a whole length means a whole upload.
function api.upload(offset, part)
  if redis.call('STRLEN', upload) ~= tonumber(offset) then return false end
  redis.call('APPEND', upload, part)
  redis.call('EXPIRE', upload, IDLE_SECONDS)
  return true
end

function api.install(of_epoch, position, new_bits, new_probes, capacity, keys, ones)
  position, bits, probes = tonumber(position), tonumber(new_bits), tonumber(new_probes)
  if not continues(of_epoch, position) or redis.call('STRLEN', upload) * 8 ~= bits then return false end
  redis.call('HSET', state, 'bits', new_bits, 'probes', new_probes, 'capacity', capacity, 'keys', keys, 'ones', ones,
    'built', digits(now))
  redis.call('RENAME', upload, bitmap)
  for n = position + 1, head do add_central((entry(n))) end
  return true
end

return cjson.encode(api[name](unpack(ARGV, 7)))
