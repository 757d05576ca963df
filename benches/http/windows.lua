-- For wrk: counts the statuses under each X-RateLimit-Reset, and checks each full window.
local threads = {}
passed, refused, other = {}, {}, 0

function setup(thread)
  table.insert(threads, thread)
end

function response(status, headers)
  local counts = (status == 200 and passed) or (status == 429 and refused)
  local reset = "at " .. tostring(headers["x-ratelimit-reset"])
  if counts then counts[reset] = (counts[reset] or 0) + 1 else other = other + 1 end
end

local function total(name)
  local sums = {}
  for _, thread in ipairs(threads) do
    for reset, count in pairs(thread:get(name)) do sums[reset] = (sums[reset] or 0) + count end
  end
  return sums
end

function done()
  local passed, refused, resets = total("passed"), total("refused"), {}
  for reset in pairs(refused) do table.insert(resets, reset) end
  table.sort(resets)
  -- wrk drops the responses in flight when it stops, so the last window may be short.
  table.remove(resets)
  local exact = #resets >= 3
  for _, thread in ipairs(threads) do exact = exact and thread:get("other") == 0 end
  for _, reset in ipairs(resets) do
    print(("reset %s: %d passed, %d refused"):format(reset, passed[reset] or 0, refused[reset]))
    exact = exact and passed[reset] == tonumber(os.getenv("LIMIT"))
  end
  print(exact and "exact" or "NOT EXACT")
  if not exact then os.exit(1) end
end
