-- Applies one process's batch to the budget, with the arithmetic of gate.Budget. KEYS[3] is that
-- process's receipt. Replies with the tokens granted, the tokens left, and 1 if there was a record.

local sequence, earned, refunds, wanted = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local burst, per_second, memory, lifetime = tonumber(ARGV[5]), tonumber(ARGV[6]), tonumber(ARGV[7]), ARGV[8]

local record, failure = load('tokens', 'headroom', 'updated')
if failure then
  return failure
end

local now, tokens, headroom = clock(), burst, 0
if record then
  local elapsed = math.max(now - record.updated, 0) / 1000
  headroom = record.headroom * math.exp(-elapsed / memory)
  tokens = math.min(record.tokens + per_second * elapsed, burst + headroom)
end
local found = record and 1 or 0

-- A receipt only has to outlast copies of its batch, and every short-lived process leaves one behind.
local receipt_lifetime = 120000

-- A batch that comes again gets the answer that it got before. One that was overtaken gets nothing.
local receipt = redis.pcall('GET', KEYS[3])
if type(receipt) == 'string' then
  local last, granted = string.match(receipt, '^(%d+) (%d+)$')
  if last and sequence <= tonumber(last) then
    return {sequence == tonumber(last) and tonumber(granted) or 0, text(tokens), found}
  end
end

headroom = headroom + earned
tokens = math.min(tokens + earned + refunds, burst + headroom)
local granted = math.min(wanted, math.floor(tokens + 1e-9))
tokens = math.max(tokens - granted, 0)

-- A process that only looks must not impose its settings. Its receipt still shows that Redis takes writes.
if earned + refunds + wanted > 0 then
  redis.call('HSET', KEYS[1], 'version', '1', 'tokens', text(tokens), 'headroom', text(headroom), 'updated', text(now))
  redis.call('PEXPIRE', KEYS[1], lifetime)
end
redis.call('SET', KEYS[3], text(sequence) .. ' ' .. text(granted), 'PX', receipt_lifetime)
return {granted, text(tokens), found}
