-- Starts every script. The keys of one hash tag:
local records = KEYS[1] -- hash: key -> "VERSION KEEP_UNTIL JSON", and "marker"
local names = KEYS[2]   -- sorted set of the keys, for listing
local expiry = KEYS[3]  -- sorted set: no key's score is later than its KEEP_UNTIL
local history = KEYS[4] -- hash: key -> "OLDEST NEWEST", and "key<tab>N" -> JSON

-- unpack() fails at about 8,000 values. Even, so that no pair is split.
local CHUNK = 4000

local function write_all(command, key, values, flag)
  for from = 1, #values, CHUNK do
    local to = math.min(from + CHUNK - 1, #values)
    if flag then
      redis.call(command, key, flag, unpack(values, from, to))
    else
      redis.call(command, key, unpack(values, from, to))
    end
  end
end

local function read_all(key, fields, first, last)
  local all = {}
  for from = first, last, CHUNK do
    local values = redis.call('HMGET', key, unpack(fields, from, math.min(from + CHUNK - 1, last)))
    if last - first < CHUNK then return values end
    for _, value in ipairs(values) do all[#all + 1] = value end
  end
  return all
end

-- As text, because Lua rounds a 16-digit number when it prints one.
local function clock()
  local time = redis.call('TIME')
  return string.format('%s%06d', time[1], time[2])
end

local function history_range(counters)
  if not counters then return 1, 0 end
  local oldest, newest = string.match(counters, '(%d+) (%d+)')
  return tonumber(oldest), tonumber(newest)
end

local function entry_field(key, number)
  return string.format('%s\t%d', key, number)
end
