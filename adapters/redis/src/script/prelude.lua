-- What every kind of quota uses. A script is this file, the kinds that it needs, and run.lua.
--
-- On a 32-bit server, struct's integers and string.format's %d keep only 32 bits. So larger numbers
-- are packed as doubles, or as a high I2 and a low I4, and are printed with %.0f.
local pack, unpack, call = struct.pack, struct.unpack, redis.call
local HIGH = 4294967296
local input = ARGV[1]
local has_time, now, seed, at = unpack('>BdI', input)
if has_time == 0 then
  local time = call('TIME')
  now = time[1] * 1000 + math.floor(time[2] / 1000)
end

-- Each kind adds its functions here, under its name. They work on a state, and touch no key.
--
--   load(state, value, window, limit, burst)
--                                      Sets every field from a key's value, which is false if the
--                                      key has none. The table may have been another key's.
--   spend(state, units, unused_life)   Counts the units, whether or not they fit. If a receipt is
--                                      wanted, `unused_life` is a number that no key has had.
--   refund(state, units, time, life, count, part, cost, credited, credited_part)
--                                      Gives units back, given the state's fields just after they
--                                      were spent, and says whether it did.
--   credited(state)                    Optional. What refunds have given so far, as a count and a
--                                      part. A receipt brings both back to `refund`.
--   catch_up(state, count)             Optional. Takes in what the caller admitted during an outage,
--                                      and returns how much of that has to be counted apart.
--   clear(state)                       Resets the key, so that earlier receipts are declined.
--   falls_to(state, count)             When no more than `count` units will be counted. Without a
--                                      count, the end of a window that starts now or is under way.
--   save(state)                        The value, or nil to delete the key. Then for how many
--                                      milliseconds it matters, or nil if that has not changed.
--
-- Every state has a `count` of units, a `time` that places a charge, and a `life` that no
-- reset leaves the same. A bucket's has a `part` too, and what it `spilled` while it was full.
local kinds = {}
