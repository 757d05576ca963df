-- A calendar month in UTC, which is a fixed window but for where it ends. It needs fixed.lua.
do
  local DAY, floor, fixed = 86400000, math.floor, kinds.fixed

  -- Months count from March of the year 0, so that a leap day is the last of its year.
  local function first_day_of(month)
    local year = floor(month / 12)
    local leap_days = floor(year / 4) - floor(year / 100) + floor(year / 400)
    return year * 365 + leap_days + floor((153 * (month % 12) + 2) / 5) - 719468
  end

  local function month_end()
    local today = floor(now / DAY)
    -- From the mean length of a month, this is the present month or one shortly before it.
    local month = floor((today + 719468) / 30.436875) - 1
    while first_day_of(month) <= today do month = month + 1 end
    return first_day_of(month) * DAY
  end

  kinds.month = setmetatable({
    load = function(state, value, window)
      fixed.load(state, value, window)
      if state.is_new then state.time = month_end() end
    end,
  }, { __index = fixed })
end
