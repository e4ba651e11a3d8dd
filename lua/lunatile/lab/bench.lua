-- Timing.

local check = require "lunatile.check"
local core = require "lunatile.core"

---@class lunatile
local lt = require "lunatile.public"

---A monotonic clock on the host, in microseconds.
---@return number
function lt.clock_us()
  return core.C.lt_clock_us()
end

local clock_us = lt.clock_us

---@class lt.Timing
---@field median_us number one call after L2 is flushed, between two events
---@field min_us number the least of those
---@field noise number their interquartile range over their median
---@field samples integer
---@field warm_us? number one of 20 calls in a graph
---@field wall_us? number a call and a wait, by the host's clock
---@field gb_per_s? number
---@field tflops? number

---@class lt.BenchOptions
---@field seconds? number the time to spend on each measure of each function
---@field samples? integer a fixed count instead
---@field warm? boolean false leaves out `warm_us`
---@field wall? boolean false leaves out `wall_us`
---@field bytes? number moved by one call, for `gb_per_s`
---@field flops? number of one call, for `tflops`

local OPTIONS = {
  seconds = "number",
  samples = "number",
  warm = "boolean",
  wall = "boolean",
  bytes = "number",
  flops = "number",
}
local WARM_CALLS, FEWEST_SAMPLES, ENOUGH_SAMPLES, MOST_SAMPLES, QUIET = 20, 5, 30, 1000, 0.01
local FLUSHED_L2_SIZES, GRAPH_GARBAGE_BYTES = 5, 2 ^ 28

local function summarise(times)
  table.sort(times)
  local function quantile(fraction)
    local place = 1 + fraction * (#times - 1)
    return (times[math.floor(place)] + times[math.ceil(place)]) / 2
  end
  local median = quantile(0.5)
  return median, median > 0 and (quantile(0.75) - quantile(0.25)) / median or 0
end

---@param times number[]
---@return lt.Timing
local function timing_of(times)
  local median, noise = summarise(times)
  return { median_us = median, min_us = times[1], noise = noise, samples = #times }
end

---@param timing lt.Timing
---@param work {bytes?: number, flops?: number}
---@return lt.Timing
local function with_rates(timing, work)
  timing.gb_per_s = work.bytes and work.bytes / timing.median_us / 1e3 or timing.gb_per_s
  timing.tflops = work.flops and work.flops / timing.median_us / 1e6 or timing.tflops
  return timing
end

-- The samplers take turns, so that a drifting clock or temperature favours none of them.
local function gather(samplers, options)
  local times, count, start = {}, 0, clock_us()
  local budget = (options.seconds or 0.25) * 1e6 * #samplers
  repeat
    local quiet = true
    count = count + 1
    for i, sample in ipairs(samplers) do
      core.collect_if_due()
      times[i] = times[i] or {}
      times[i][count] = sample()
      quiet = quiet and count % ENOUGH_SAMPLES == 0 and select(2, summarise(times[i])) < QUIET
    end
    local spent = count >= FEWEST_SAMPLES and clock_us() - start > budget
  until count >= (options.samples or MOST_SAMPLES) or (not options.samples and (quiet or spent))
  return times
end

-- `before` also keeps the device busy while the host queues what is timed.
local function between_events(before, work, calls)
  local start, stop = lt.event(), lt.event()
  return function()
    before()
    start:record()
    work()
    stop:record()
    return start:elapsed_us(stop) / calls
  end
end

-- Reading leaves no dirty lines for the timed call to write back.
local function flusher()
  local facts = lt.device()
  local words = facts.kind == "sim" and 0 or FLUSHED_L2_SIZES * facts.l2_bytes / 4
  local buffer = lt.zeros({ words }, "int32")
  return buffer, function()
    return words > 0 and buffer:sum()
  end
end

-- A function that waits for the device cannot be captured, and is repeated as it is.
local function warm_sampler(fn, calls)
  local function repeatedly()
    local held = lt.counters().live_bytes
    for _ = 1, calls do
      fn()
      if lt.counters().live_bytes > held + GRAPH_GARBAGE_BYTES then
        collectgarbage()
      end
    end
  end
  local captured, graph = pcall(lt.graph, repeatedly)
  core.pass_interrupt(captured, graph)
  local work = captured and function()
    graph:replay()
  end or repeatedly
  return between_events(work, work, calls)
end

local function wall_sampler(fn)
  return function()
    lt.synchronize()
    local start = clock_us()
    fn()
    lt.synchronize()
    return clock_us() - start
  end
end

local function time_all(functions, options)
  local function measure(sampler_of)
    local samplers = {}
    for i, fn in ipairs(functions) do
      samplers[i] = sampler_of(fn, i)
    end
    return gather(samplers, options)
  end
  local buffer, flush = flusher()
  local results = measure(function(fn)
    fn() -- compiles
    flush()
    return between_events(flush, fn, 1)
  end)
  buffer:free()
  for i, times in ipairs(results) do
    results[i] = with_rates(timing_of(times), options)
  end
  local samplers = {
    warm = function(fn, i)
      local affordable = math.floor((options.seconds or 0.25) * 1e5 / results[i].median_us)
      return warm_sampler(fn, math.max(math.min(WARM_CALLS, affordable), 1))
    end,
    wall = wall_sampler,
  }
  for _, name in ipairs { "warm", "wall" } do
    for i, times in ipairs(options[name] ~= false and measure(samplers[name]) or {}) do
      results[i][name .. "_us"] = summarise(times)
    end
  end
  return results
end

---Times a function, or a table of them in turns; the result then has the same keys.
---@param subject function|table<any, function>
---@param options? lt.BenchOptions
---@return any
function lt.bench(subject, options)
  options = check.options("lt.bench", options, OPTIONS)
  for _, name in ipairs { "seconds", "samples" } do
    if options[name] and not (options[name] > 0 and options[name] < math.huge) then
      check.refuse("lt.bench", name, "a positive number", options[name])
    end
  end
  if type(subject) ~= "table" then
    return time_all({ check.type("lt.bench", "fn", subject, "function") }, options)[1]
  end
  local keys, functions, results = {}, {}, {}
  for key, fn in pairs(subject) do
    keys[#keys + 1], functions[#keys + 1] =
      key, check.type("lt.bench", tostring(key), fn, "function")
  end
  for i, timing in ipairs(time_all(functions, options)) do
    results[keys[i]] = timing
  end
  return results
end

return { OPTIONS = OPTIONS, timing_of = timing_of, with_rates = with_rates }
