-- A token bucket. Its value is a time, the `count` of units that it lacked then, the `part` of the
-- next unit that had refilled, its life, and the `credits` that refunds have given since it was full.
--
-- A unit has as many parts as the window has milliseconds, and `limit` parts refill in each
-- millisecond. So every number is whole, and nothing drifts.
do
  -- The quotient and remainder of (a * b + c) / d, for b below 2^48 and the others below 2^36.
  local function divide(a, b, c, d)
    local quotient, rest = 0, a * b
    -- A double would lose digits of a larger product, so that is divided 12 bits of b at a time.
    if rest >= 2 ^ 52 then
      rest = 0
      for shift = 36, 0, -12 do
        local sum = rest * 4096 + a * (math.floor(b / 2 ^ shift) % 4096)
        rest = sum % d
        quotient = quotient * 4096 + (sum - rest) / d
      end
    end
    local sum = rest + c
    rest = sum % d
    return quotient + (sum - rest) / d, rest
  end

  -- What is left of a debt after so many milliseconds.
  local function refill(count, part, millis, window, limit)
    local units, rest = divide(limit, millis, part, window)
    if units >= count then return 0, 0 end
    return count - units, rest
  end

  -- The sum of two amounts, each a count of units less some parts.
  local function add(count, part, other_count, other_part, window)
    count, part = count + other_count, part + other_part
    if part < 0 then return count + 1, part + window end
    if part >= window then return count - 1, part - window end
    return count, part
  end

  -- Time is cut into slices, which take turns at the counters in `credits`. Each counter has what
  -- was given to the charges of its slice or before it, during that slice or after it.
  local SLICES_PER_REFILL, COUNTERS, WRAP = 32, 14, 2 ^ 48

  local function slice_of(state, time)
    local millis = divide(state.burst, math.ceil(state.window / SLICES_PER_REFILL), 0, state.limit)
    return math.floor(time / math.max(millis, 1))
  end

  local function counter(state, slice)
    if state.credits == '' then return 0, 0 end
    local count, part = unpack('>dd', state.credits, slice % COUNTERS * 16 + 1)
    return count, part
  end

  local function record(state, count, part, first)
    local slices, counters = slice_of(state, state.time) - first + 1, {}
    for turn = 0, COUNTERS - 1 do
      local sum, sum_part = counter(state, turn)
      if (turn - first) % COUNTERS < slices then
        sum, sum_part = add(sum, sum_part, count, part, state.window)
      end
      counters[turn + 1] = pack('>dd', sum % WRAP, sum_part)
    end
    state.credits = table.concat(counters)
  end

  kinds.bucket = {
    load = function(state, value, window, limit, burst)
      local count, time, part, life, spilled, credits = 0, now, 0, now % HIGH, 0, ''
      local was_saved = false
      if value then
        local saved, old_count, old_part, old_life = unpack('>dddI', value)
        -- A time over a window ahead was written under a clock that has been put right.
        if saved <= now + window then
          if saved > now then time = saved end
          count, part = refill(old_count, old_part, time - saved, window, limit)
          life, was_saved = old_life, saved
          if count == 0 then spilled = (limit * (time - saved) + old_part) / window - old_count end
          if #value > 28 then
            -- A full bucket owes its receipts nothing. Its credits go, and a new life declines them.
            if count > 0 then credits = value:sub(29) else life = (life + 1) % HIGH end
          end
        end
      end
      state.count, state.time, state.life, state.part = count, time, life, part
      state.window, state.limit, state.burst = window, limit, burst
      state.credits, state.spilled, state.was_saved = credits, spilled, was_saved
    end,

    spend = function(state, units)
      state.count = state.count + units
      if state.count > 2 * state.burst then state.count, state.part = 2 * state.burst, 0 end
    end,

    catch_up = function(state, count)
      if count > state.count then state.count, state.part = count, 0 end
      return 0
    end,

    credited = function(state)
      return counter(state, slice_of(state, state.time))
    end,

    refund = function(state, units, time, life, count, part, cost, credited, credited_part)
      if life ~= state.life or state.count == 0 then return false end
      local window, limit, millis = state.window, state.limit, math.max(state.time - time, 0)
      local slice = slice_of(state, time)
      local given, given_part = counter(state, slice)
      given, given_part = add(given, given_part, -credited, -credited_part, window)
      given = given % WRAP

      -- Two amounts are sure not to have refilled. One is the debt just after the charge, less the
      -- refill and what earlier charges got back since. The other is the cost, less the refill.
      count, part = refill(count, part, millis, window, limit)
      local was_last = given == 0 and count == state.count and part == state.part
      count, part = add(count, part, -given, -given_part, window)
      local own, own_part = refill(cost, 0, millis, window, limit)
      if own > count or own == count and own_part < part then count, part = own, own_part end
      if count <= 0 then return false end
      if units < count then count, part = units, 0 end

      state.count, state.part = add(state.count, state.part, -count, -part, window)
      if state.count <= 0 then state.count, state.part = 0, 0 end
      if not was_last then record(state, count, part, slice) end
      return true
    end,

    clear = function(state)
      state.count, state.part, state.life, state.credits = 0, 0, (state.life + 1) % HIGH, ''
    end,

    falls_to = function(state, count)
      local window, limit = state.window, state.limit
      if not count then return state.time + window end
      local rounded_up = window - state.part + limit - 1
      return state.time + divide(window, state.count - count - 1, rounded_up, limit)
    end,

    save = function(state)
      local count, burst, limit = state.count, state.burst, state.limit
      local time, window, was_saved = state.time, state.window, state.was_saved
      local value = pack('>dddI', time, count, state.part, state.life) .. state.credits
      -- Setting an expiry is slow, so one does for all the writes in an eighth of a window.
      local eighth = (window - window % 8) / 8
      local start = time - time % eighth
      if was_saved and was_saved >= start and count <= burst then return value end
      -- A receipt can be good for as long as a whole burst takes to refill.
      local millis = limit > 0 and (count > burst and count or burst) * window / limit or 0
      return value, start + eighth - now + millis
    end,
  }
end
