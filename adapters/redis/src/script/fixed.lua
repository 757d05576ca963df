-- A fixed window. Its value is the window's end, its count and its life.
kinds.fixed = {
  load = function(state, value, window)
    if value then
      local high, low, count, life = unpack('>HIII', value)
      local ends = high * HIGH + low
      -- The next window is live too: the clock has stepped back from it.
      if now < ends and ends <= now + 2 * window then
        state.count, state.time, state.life, state.is_new = count, ends, life, false
        return
      end
    end
    state.count, state.time, state.life, state.is_new = 0, now - now % window + window, now % HIGH, true
  end,

  spend = function(state, units)
    local count = state.count + units
    state.count = count < HIGH and count or HIGH - 1
  end,

  refund = function(state, units, time, life)
    if time ~= state.time or life ~= state.life or units > state.count then return false end
    state.count = state.count - units
    return true
  end,

  clear = function(state)
    state.count, state.life = 0, (state.life + 1) % HIGH
  end,

  falls_to = function(state)
    return state.time
  end,

  save = function(state)
    local ends = state.time
    local low = ends % HIGH
    local value = pack('>HIII', (ends - low) / HIGH, low, state.count, state.life)
    if state.is_new then return value, ends - now end
    return value
  end,
}
