-- Looks at up to ARGV[1] records that may be due, and returns how many it looked at.
local now = clock()
local due = redis.call('ZRANGEBYSCORE', expiry, '-inf', now, 'LIMIT', 0, ARGV[1])
local gone, unlisted, postponed = {}, {}, {}
for index, stored in ipairs(read_all(records, due, 1, #due)) do
  local key, keep_until = due[index], stored and string.match(stored, '^%x+ (%S+)')
  if keep_until == 'forever' then
    unlisted[#unlisted + 1] = key
  elseif keep_until and tonumber(keep_until) > tonumber(now) then
    postponed[#postponed + 1] = keep_until
    postponed[#postponed + 1] = key
  else
    gone[#gone + 1] = key
    unlisted[#unlisted + 1] = key
  end
end

local dropped = {}
for index, counters in ipairs(read_all(history, gone, 1, #gone)) do
  if counters then
    local oldest, newest = history_range(counters)
    for number = oldest, newest do dropped[#dropped + 1] = entry_field(gone[index], number) end
    dropped[#dropped + 1] = gone[index]
  end
end

-- Removals come first: Redis allows them when it is out of memory.
write_all('HDEL', records, gone)
write_all('HDEL', history, dropped)
write_all('ZREM', names, gone)
write_all('ZREM', expiry, unlisted)
write_all('ZADD', expiry, postponed)
return #due
