-- Checks the tag's marker, then makes a batch of compare-and-swaps.
local known_epoch, known_loss, spare_epoch, tags = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local assumed_loss, deadline = ARGV[5], tonumber(ARGV[6])
local history_limit, count = tonumber(ARGV[7]), tonumber(ARGV[8])
-- Then `count` keys, and for each: the expected version, the new value and its KEEP_UNTIL.
-- Then for each swap that touches a history: its number, "clear" or "keep", N, and N entries.
local KEYS_AT, SWAPS_AT = 8, 6 + count
local now = clock()

local function info(section)
  local text = redis.pcall('INFO', section)
  return type(text) == 'string' and text or ''
end

local function field(text, name)
  local _, at = string.find(text, name, 1, true)
  return at and string.match(text, '^%w+', at + 1) or '-'
end

-- The marker is "EPOCH LOST_AT REPLID RUN_ID TAGS". It lives in the hash of the records, so
-- whatever takes them away takes it too. Returns the first two, or nil and an error.
local function check_marker()
  local replication = info('replication')
  if string.find(replication, 'role:slave', 1, true) then
    return nil, 'READONLY this server is a replica'
  end
  local replid = field(replication, 'master_replid:')
  local marker = redis.call('HGET', records, 'marker')
  local epoch, lost_at, old_replid, old_run_id, old_tags =
    string.match(marker or '', '^(%S+) (%S+) (%S+) (%S+) (%S+)')
  if epoch and old_tags ~= tags then
    return nil, 'ERR these locks were stored through another kind of URL: ' ..
      'use redis+cluster:// for a cluster, and for nothing else'
  end

  -- Whether there was a marker before this one that no recorded loss accounts for.
  local is_lost = known_epoch ~= '' and epoch ~= known_epoch
    and (not epoch or tonumber(lost_at) <= tonumber(known_loss))
  if epoch and not is_lost and (replid == old_replid or replid == '-') then
    -- Without INFO, only a write shows that this is the primary.
    if replid == '-' then redis.call('HSET', records, 'marker', marker) end
    return epoch, lost_at
  end

  local run_id = field(info('server'), 'run_id:')
  if epoch and replid ~= old_replid and old_replid ~= '-' then
    -- The id also changes when a first replica attaches or the last has long gone. Then the
    -- process is the same, and it keeps no earlier id as it does after a promotion.
    local was_promoted = not string.find(field(replication, 'master_replid2:'), '^0+$')
    is_lost = is_lost or run_id ~= old_run_id or was_promoted
  end
  if is_lost then
    epoch, lost_at = spare_epoch, now
  elseif not epoch then
    epoch, lost_at = spare_epoch, '0'
  end
  redis.call('HSET', records, 'marker', table.concat({epoch, lost_at, replid, run_id, tags}, ' '))
  return epoch, lost_at
end

local epoch, lost_at = check_marker()
if not epoch then return redis.error_reply(lost_at) end
local conflicts = {}
if lost_at ~= assumed_loss or count == 0 then return {now, epoch, lost_at, conflicts} end

local is_in_time = tonumber(now) <= deadline
local current = read_all(records, ARGV, KEYS_AT + 1, KEYS_AT + count)
local written, values, created, expiries = {}, {}, {}, {}
local value_count, created_count, expiry_count = 0, 0, 0
local sub = string.sub
for number = 1, count do
  local stored, at = current[number], SWAPS_AT + 3 * number
  local value = ARGV[at + 1]
  if (stored and sub(stored, 1, 16) or '') ~= ARGV[at] then
    conflicts[#conflicts + 1] = {number, stored}
  elseif value ~= '' and is_in_time then
    local key, keep_until = ARGV[KEYS_AT + number], ARGV[at + 2]
    written[number] = key
    values[value_count + 1], values[value_count + 2] = key, value
    value_count = value_count + 2
    if not stored then
      created[created_count + 1], created[created_count + 2] = '0', key
      created_count = created_count + 2
    end
    if keep_until ~= '' then
      expiries[expiry_count + 1], expiries[expiry_count + 2] = keep_until, key
      expiry_count = expiry_count + 2
    end
  end
end

local owners, starts = {}, {}
local at = SWAPS_AT + 3 * (count + 1)
while ARGV[at] do
  local key = written[tonumber(ARGV[at])]
  if key then
    local index = #owners + 1
    owners[index], starts[index] = key, at
  end
  at = at + 3 + tonumber(ARGV[at + 2])
end
local added, dropped = {}, {}
for index, counters in ipairs(read_all(history, owners, 1, #owners)) do
  local key, start = owners[index], starts[index]
  local oldest, newest = history_range(counters)
  local entries = tonumber(ARGV[start + 2])
  local first_kept = ARGV[start + 1] == 'clear' and newest + 1 or oldest
  first_kept = math.max(first_kept, newest + entries - history_limit + 1)
  for number = oldest, math.min(first_kept - 1, newest) do
    dropped[#dropped + 1] = entry_field(key, number)
  end
  for offset = math.max(1, first_kept - newest), entries do
    added[#added + 1] = entry_field(key, newest + offset)
    added[#added + 1] = ARGV[start + 2 + offset]
  end
  added[#added + 1] = key
  added[#added + 1] = string.format('%d %d', first_kept, newest + entries)
end

-- Redis refuses a script's first write when it is out of memory, and then none: all or nothing.
write_all('HSET', records, values)
write_all('ZADD', names, created)
write_all('ZADD', expiry, expiries, 'LT')
write_all('HSET', history, added)
write_all('HDEL', history, dropped)
return {now, epoch, lost_at, conflicts}
