-- A value is a count and then its log, oldest first: entries of a time and the units admitted then.
local tick = math.max(1, math.floor(window / 60))
for k = 1, #KEYS do
  -- The newest entry is kept apart from the log, as admissions may add to it.
  local time, count, log, newest, newest_units = now, 0, '', 0, 0
  local value = call('GET', KEYS[k])
  if value then
    local last, last_units = unpack('>I6I4', value, #value - 9)
    -- A history from over a window ahead was written under a clock that has been put right.
    if now < last + window and last <= now + window then
      time, count, newest, newest_units = math.max(now, last), unpack('>I4', value), last, last_units
      local first = 5
      while true do
        local admitted, units = unpack('>I6I4', value, first)
        if time < admitted + window then break end
        count, first = count - units, first + 10
      end
      log = string.sub(value, first, -11)
    end
  end

  local limit, calls, changed
  limit, calls, at = unpack('>I4I4', input, at)
  for _ = 1, calls do
    local before, operation, cost = count
    operation, cost = unpack('>BI4', input, at)
    at = at + 15
    if operation == CHECK and cost > 0 and count + cost <= limit then
      -- A large limit keeps its log short: up to 1/60 of it, within 1/60 of the window, is one entry.
      local joins = newest == time or limit > 128 and (newest_units + cost) * 60 <= limit
        and newest - newest % tick == time - time % tick
      if count > 0 and not joins then
        log, newest_units = log .. pack('>I6I4', newest, newest_units), 0
      end
      count, newest, newest_units, changed = count + cost, time, newest_units + cost, true
    elseif operation == RESET then
      count, log, newest_units, changed = 0, '', 0, true
    end

    -- The reset is when one unit expires: the oldest, or the last that is in the way.
    local admitted = time
    if count > 0 and cost <= limit then
      admitted = newest
      local in_the_way = before + cost - limit
      for entry = 1, #log, 10 do
        local entry_time, units = unpack('>I6I4', log, entry)
        in_the_way = in_the_way - units
        if in_the_way <= 0 then admitted = entry_time break end
      end
    end
    replied = replied + 1
    replies[replied] = pack('>I4I4I6I4', before, count, admitted + window, 0)
  end

  if changed and count == 0 then
    call('DEL', KEYS[k])
  elseif changed then
    value = pack('>I4', count) .. log .. pack('>I6I4', newest, newest_units)
    call('SET', KEYS[k], value, 'PX', string.format('%d', time - now + window + linger))
  end
end
return table.concat(replies)
