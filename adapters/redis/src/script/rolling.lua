-- A rolling window. Its value is a count and then a log, oldest first, of entries of 10 bytes: a
-- time, and the units admitted then.
--
-- A reset deletes the key, so it cannot leave a new life behind. The log is given one with its first
-- receipt instead, as a leading entry of no units whose time is the life. To a script that knows no
-- lives, that is an admission that expired in 1970.
--
-- A state's live log is the entries of `bytes` that begin from `first` to `last`, and then `fresh`
-- units at `time`. So however many admissions a run has, the log is copied once.
do
  local EXACT_ENTRIES, sub = 1000, string.sub

  local function read_entry(bytes, entry)
    local high, low, units = unpack('>I2I4I4', bytes, entry)
    return high * HIGH + low, units
  end

  local function pack_entry(time, units)
    if units == 0 then return '' end
    local low = time % HIGH
    return pack('>I2I4I4', (time - low) / HIGH, low, units)
  end

  local function stored_log(state)
    return state.first <= state.last and sub(state.bytes, state.first, state.last + 9) or ''
  end

  -- Whether two times are in one thousandth of the window, within which a long log joins entries.
  local function share_a_tick(window, earlier, later)
    return later - later % math.ceil(window / EXACT_ENTRIES) <= earlier
  end

  kinds.rolling = {
    load = function(state, value, window)
      local count, time, life, first, last = 0, now, 0, 5, 0
      if value then
        local high, low, units
        count, high, low, units = unpack('>I4I2I4I4', value)
        local admitted = high * HIGH + low
        last = #value - 9
        local newest = last == 5 and admitted or read_entry(value, last)
        -- A history from over a window ahead was written under a clock that has been put right.
        if now < newest + window and newest <= now + window then
          if newest > now then time = newest end
          if units == 0 then life = low end
          while units == 0 or admitted + window <= time do
            count, first = count - units, first + 10
            admitted, units = read_entry(value, first)
          end
        else
          count, last = 0, 0
        end
      end
      state.count, state.time, state.life, state.window = count, time, life, window
      state.bytes, state.first, state.last, state.fresh = value or '', first, last, 0
    end,

    spend = function(state, units, unused_life)
      if unused_life and state.life == 0 then state.life = unused_life end
      local count, first, last, fresh = state.count, state.first, state.last, state.fresh
      if count + units >= HIGH then units = HIGH - 1 - count end
      if fresh == 0 and first <= last then
        local newest, newest_units = read_entry(state.bytes, last)
        if newest == state.time
          or last - first >= (EXACT_ENTRIES - 1) * 10 and share_a_tick(state.window, newest, state.time)
        then
          state.last, fresh = last - 10, newest_units
        end
      end
      state.count, state.fresh = count + units, fresh + units
    end,

    refund = function(state, units, time, life)
      if life ~= state.life or time + state.window <= state.time then return false end
      local log = stored_log(state) .. pack_entry(state.time, state.fresh)

      -- Joining moves units to a later entry, so they are in the first that is not before `time`.
      local low, high = 0, #log / 10
      while low < high do
        local middle = math.floor((low + high) / 2)
        if read_entry(log, middle * 10 + 1) < time then low = middle + 1 else high = middle end
      end
      local entry = low * 10 + 1
      if entry > #log then return false end
      local admitted, held = read_entry(log, entry)
      if held < units then return false end

      log = sub(log, 1, entry - 1) .. pack_entry(admitted, held - units) .. sub(log, entry + 10)
      state.bytes, state.first, state.last, state.fresh = log, 1, #log - 9, 0
      state.count = state.count - units
      return true
    end,

    clear = function(state)
      state.count, state.life, state.last, state.fresh = 0, 0, 0, 0
    end,

    falls_to = function(state, count)
      if count then
        local bytes, in_the_way = state.bytes, state.count - count
        for entry = state.first, state.last, 10 do
          local admitted, units = read_entry(bytes, entry)
          in_the_way = in_the_way - units
          if in_the_way <= 0 then return admitted + state.window end
        end
      end
      return state.time + state.window
    end,

    save = function(state)
      local count, life = state.count, state.life
      if count == 0 then return nil end
      local head = life == 0 and pack('>I4', count) or pack('>I4I2I4I4', count, 0, life, 0)
      local value = head .. stored_log(state) .. pack_entry(state.time, state.fresh)
      return value, state.time - now + state.window
    end,
  }
end
