-- What the benchmarks share: sweeps over lists of cases, and the peers.

local check = require "lunatile.check"
local core = require "lunatile.core"
local json = require "dkjson"
local location = require "lunatile.location"
local lt = require "lunatile"
local system = require "lunatile.system"

---@class Support
---@field out? string the folder for results
local support = { failures = 0, COLD = { seconds = 0.03, warm = false, wall = false } }
support.SEED = tonumber(os.getenv "LUNATILE_BENCH_SEED") or 2027
support.BRIEF = { seconds = 0.005, warm = false, wall = false }

---@param sweep lt.Sweep its name also names its file
---@return table[]
function support.sweep(sweep)
  sweep.out = support.out and ("%s/%s.csv"):format(support.out, sweep.name)
  local rows = lt.sweep(sweep)
  for _, row in ipairs(rows) do
    support.failures = support.failures + (row.error and 1 or 0)
  end
  return rows
end

---A sweep whose one axis is the labels of the cases.
---@param name string
---@param cases {label: string}[]
---@param bench lt.BenchOptions
---@param setup fun(case: any, index: integer): any, lt.Work?
---@return table[]
function support.cases(name, cases, bench, setup)
  local labels, indices = {}, {}
  for index, case in ipairs(cases) do
    labels[index], indices[case.label] = case.label, index
  end
  return support.sweep {
    name = name,
    axes = { case = labels },
    bench = bench,
    setup = function(point)
      return setup(cases[indices[point.case]], indices[point.case])
    end,
  }
end

---Gives the cases to a script of scripts/peers, and returns a table of times for each. They are
---empty if the peer cannot run.
---@param name string
---@param cases table[]
---@return table[]
function support.peers(name, cases)
  lt.trim()
  local command = system.quote("python3", ("%s/peers/%s.py"):format(location.scripts, name))
  local output, _, errors = system.run(command, json.encode(cases) --[[@as string]])
  local times = json.decode(output)
  io.stderr:write(errors)
  if not times then
    system.say "the peers did not run, so their columns are empty"
  end
  return setmetatable(times --[[@as table]] or {}, {
    __index = function()
      return {}
    end,
  })
end

---A row's columns, with the speed-up over the fastest of the peers' times among them.
---@param columns table
---@param measure? string of ours to compare, if not the cold time
---@return fun(timing: lt.Timing): table
function support.beside(columns, measure)
  return function(timing)
    local fastest
    for name, time in pairs(columns) do
      fastest = name:find "_us$" and math.min(fastest or time, time) or fastest
    end
    columns.speed_up = fastest and fastest / timing[measure or "median_us"]
    return columns
  end
end

---Cases with distinct labels, for `lunatile bench wide`.
---@param draw fun(): {label: string}
---@return table[]
function support.drawn(draw)
  local cases, seen = {}, {}
  math.randomseed(support.SEED)
  while #cases < 60 do
    local case = draw()
    cases[#cases + 1], seen[case.label] = not seen[case.label] and case or nil, true
  end
  return cases
end

---An integer that is uniform in its logarithm.
---@param least number
---@param most number
---@return integer
function support.size(least, most)
  return math.floor(least * (math.max(most, least) / least) ^ math.random())
end

---@param choices any[]
---@return any
function support.pick(choices)
  return choices[math.random(#choices)]
end

---@param dtype string
---@return integer bytes
function support.element_size(dtype)
  return core.C.lt_dtype_size(check.dtype("bench", dtype))
end

---@param ... lt.Tensor
---@return number
function support.bytes(...)
  local bytes = 0
  for _, x in ipairs { ... } do
    bytes = bytes + x:numel() * support.element_size(x.dtype)
  end
  return bytes
end

return support
