-- What both gates' scripts begin with. KEYS[1] is the record, and KEYS[2] is where junk is put.

local function clock()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

-- Lua's own conversion keeps only 14 digits.
local function text(number)
  return string.format('%.17g', number)
end

-- Junk is moved, so that sharing can resume and whoever wrote it can still have it back.
local function set_aside()
  redis.call('RENAME', KEYS[1], KEYS[2])
  return redis.error_reply('JUNK ' .. KEYS[1] .. ' held something else, which is now under ' .. KEYS[2])
end

-- Returns the record's fields by name, or nil if there is no record, or nil and the error to reply with.
local function load(...)
  local kind = redis.call('TYPE', KEYS[1]).ok
  if kind == 'none' then
    return nil
  elseif kind ~= 'hash' then
    return nil, set_aside()
  end

  local stored = redis.call('HMGET', KEYS[1], 'version', ...)
  local version = tonumber(stored[1])
  if version and version > 1 then
    return nil, redis.error_reply('LAYOUT ' .. KEYS[1] .. ' has version ' .. text(version) .. ', and this release reads only version 1')
  elseif version ~= 1 then
    return nil, set_aside()
  end

  local record = {}
  for i, name in ipairs({...}) do
    local value = tonumber(stored[i + 1])
    if not (value and value >= 0 and value < math.huge) then
      return nil, set_aside()
    end
    record[name] = value
  end
  return record
end
