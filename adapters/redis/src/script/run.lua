-- After the time and a seed, ARGV[1] packs groups of KEYS: one key, or the keys of a plan. A group
-- has the quota of each key, and then calls, which have an operation for each key. A group's keys
-- are read once and written at most once, with their expiry. The result packs the time and a reply
-- to each operation.
local KINDS = { kinds.fixed, kinds.month, kinds.rolling, kinds.bucket }
-- Of the other two operations, 1 is a plain check and 6 is a reset.
local CHECK_REFUNDABLE, PEEK, CHARGE, REFUND = 2, 3, 4, 5
local UNCHANGED, CHANGED, STAMPED = 0, 1, 2

-- A test's clock may stand still while the server's runs on.
local grace = has_time * 3600000
-- Printing a number is slow, and the keys of a run mostly have one lifetime.
local last_lifetime, printed_lifetime

local keys, replies, replied = KEYS, { pack('>d', now) }, 1
-- For each key of the present group.
local states, kind_of, windows, bursts, changed = { false }, { false }, { 0 }, { 0 }, { false }
-- Units that the caller admitted during an outage. They count against it, and are not stored.
local unreported = { 0 }
local done, total = 0, #keys
while done < total do
  local size, calls = 0
  repeat
    local code, window, limit, burst, missed
    -- Only the group's last key has a number of calls.
    code, window, limit, burst, missed, calls, at = unpack('>BdIIII', input, at)
    local kind = KINDS[code]
    size = size + 1
    -- A new table for each key would take a tenth of the run.
    if kind_of[size] ~= kind then kind_of[size], states[size] = kind, {} end
    kind.load(states[size], call('GET', keys[done + size]), window, limit, burst)
    unreported[size] = missed > 0 and kind.catch_up and kind.catch_up(states[size], missed) or missed
    windows[size], bursts[size], changed[size] = window, burst, false
  until calls > 0

  for _ = 1, calls do
    -- A plan's checks spend only if all of them fit.
    local may_spend = true
    if size > 1 then
      local ahead = at
      for k = 1, size do
        local operation, units
        operation, units, ahead = unpack('>BI', input, ahead)
        if operation >= PEEK then break end
        local count = states[k].count + unreported[k]
        if bursts[k] == 0 or units > 0 and count + units > bursts[k] then may_spend = false end
      end
    end

    for k = 1, size do
      local kind, state, burst = kind_of[k], states[k], bursts[k]
      local stored, missed = state.count, unreported[k]
      local before, took_effect, operation, units = stored + missed, true
      operation, units, at = unpack('>BI', input, at)
      -- The cost that did not fit, if there is one.
      local refused = 0
      if operation <= PEEK then
        if before + units > burst then refused = units end
        took_effect = may_spend and operation ~= PEEK and units > refused
        if took_effect then
          kind.spend(state, units, operation == CHECK_REFUNDABLE and (seed + replied) % (HIGH - 1) + 1)
        end
      elseif operation == CHARGE then
        kind.spend(state, units)
      elseif operation == REFUND then
        local time, life, count, part, cost, credited, credited_part
        time, life, count, part, cost, credited, credited_part, at = unpack('>dIddIdd', input, at)
        took_effect = kind.refund(state, units, time, life, count, part, cost, credited, credited_part)
      else
        kind.clear(state)
        stored, missed, unreported[k] = 0, 0, 0
      end
      local spilled = 0
      if took_effect then
        changed[k] = true
        if state.spilled then spilled, state.spilled = state.spilled, 0 end
      end

      -- The reset is when the refused cost fits, or else when Remaining next rises.
      local count, goal = state.count, nil
      if count > 0 and burst > 0 and refused <= burst then
        local room = burst - missed
        goal = refused > 0 and room - refused or (count < room and count or room) - 1
        if goal < 0 then goal = nil end
      end
      replied = replied + 1
      local reset = kind.falls_to(state, goal)
      if took_effect and operation == CHECK_REFUNDABLE then
        local credited, credited_part = 0, 0
        if kind.credited then credited, credited_part = kind.credited(state) end
        replies[replied] = pack('>BddddddIddd', STAMPED, before, count, reset, count - stored, spilled,
          state.time, state.life, state.part or 0, credited, credited_part)
      else
        replies[replied] = pack('>Bddddd', took_effect and CHANGED or UNCHANGED, before, count, reset,
          count - stored, spilled)
      end
    end
  end

  for k = 1, size do
    if changed[k] then
      local key, value, millis = keys[done + k], kind_of[k].save(states[k])
      if not value then
        call('DEL', key)
      elseif not millis then
        call('SET', key, value, 'KEEPTTL')
      else
        -- A key outlives its use by a window, so that a clock that steps back finds it again.
        local lifetime = millis + windows[k] + grace
        if lifetime ~= last_lifetime then
          last_lifetime, printed_lifetime = lifetime, string.format('%.0f', lifetime)
        end
        call('SET', key, value, 'PX', printed_lifetime)
      end
    end
  end
  done = done + size
end
return table.concat(replies)
