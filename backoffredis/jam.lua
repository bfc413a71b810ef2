-- Extends the jam to ARGV[1], a time on the server's clock, so that a copy which comes again or late
-- changes nothing. Zero only reads. Replies with the server's time and the jam's end, or 0 for no jam.

local proposed = tonumber(ARGV[1])

local record, failure = load('until')
if failure then
  return failure
end

local lifetime = record and redis.call('PTTL', KEYS[1])
local now, ends = clock(), record and record['until'] or 0
-- A jam expires as it ends. One that would outlast its key was not written here, and might never end.
if record and ends > now + lifetime + 1000 then
  return set_aside()
end

if proposed > math.max(ends, now) then
  ends = proposed
  redis.call('HSET', KEYS[1], 'version', '1', 'until', text(ends))
  redis.call('PEXPIREAT', KEYS[1], text(ends))
end
return {now, ends}
