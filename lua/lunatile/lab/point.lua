-- Measures one point of a sweep.

local bench = require "lunatile.lab.bench"
local check = require "lunatile.check"
local core = require "lunatile.core"
local lt = require "lunatile.public"
local results = require "lunatile.lab.results"

local WORK = { bytes = "number", flops = "number", unit = "string", peers = true, columns = true }

local function rounded(value)
  local finite = type(value) == "number" and math.abs(value) < math.huge
  return finite and tonumber(("%.6g"):format(value)) or nil
end

local function floor_us(work)
  local bandwidth = work.bytes and lt.ceiling "memory"
  local peak = work.flops and lt.ceiling(work.unit or "float32")
  local moving = bandwidth and work.bytes / bandwidth / 1e3 or 0
  return (bandwidth or peak) and math.max(moving, peak and work.flops / peak / 1e6 or 0) or nil
end

local function add_column(row, name, value)
  if results.RESERVED[name] or row[name] ~= nil then
    core.raise("lt.sweep", "there is already a column named %s", name)
  elseif type(value) ~= "number" and type(value) ~= "string" and type(value) ~= "boolean" then
    check.refuse("lt.sweep", "columns." .. name, "a number, a string or a boolean", value)
  end
  if type(value) == "number" and value % 1 ~= 0 then
    value = rounded(value)
  end
  row[name] = value
end

local function timings_of(subject, peers, options)
  if type(subject) == "table" then
    check.type("lt.sweep", "the timing's median_us", subject.median_us, "number")
    return { subject }
  end
  local functions = { check.type("lt.sweep", "what setup returns", subject, "function") }
  for _, name in ipairs(check.names("lt.sweep", "peers", peers)) do
    functions[name] = peers[name]
  end
  return lt.bench(functions, options)
end

---Adds the measures to `row`, which holds the point.
---@param row table
---@param options lt.BenchOptions
---@param subject function|lt.Timing
---@param work? lt.Work
return function(row, options, subject, work)
  work = check.options("lt.sweep", work, WORK)
  local timings = timings_of(subject, work.peers or {}, options)
  local ours, floor = timings[1], floor_us(work)
  local columns = work.columns or {}
  columns = type(columns) == "function" and columns(timings[1], timings) or columns
  lt.synchronize()
  for _, name in ipairs(check.names("lt.sweep", "columns", columns)) do
    add_column(row, name, columns[name])
  end
  for name, timing in pairs(timings) do
    if name ~= 1 then
      add_column(row, name .. "_us", timing.median_us)
    end
  end
  for _, name in ipairs(results.MEASURES) do
    row[name] = ours[name]
  end
  bench.with_rates(row, work)
  row.floor_us, row.of_ceiling = floor, floor and floor / ours.median_us
  for _, name in ipairs(results.MEASURES) do
    row[name] = rounded(row[name])
  end
end
