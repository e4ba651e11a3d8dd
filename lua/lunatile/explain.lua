-- Plans.

local check = require "lunatile.check"
local core = require "lunatile.core"
local ffi = require "ffi"
local with_report = require "lunatile.report"

---@class lunatile
local lt = require "lunatile.public"

---@class lt.Step
---@field name string
---@field file string
---@field defines table<string, string|number>
---@field grid integer[]
---@field block integer[]
---@field cluster? integer[]
---@field shared integer
---@field report fun(): lt.Report compiles the step

---@class lt.Plan
---@field method string
---@field kernels lt.Step[]
---@field alignments table<string, integer>
---@field workspace integer bytes

local function sizes_of(sizes)
  return { tonumber(sizes[0]), tonumber(sizes[1]), tonumber(sizes[2]) }
end

local function show_pairs(map)
  local words = {}
  for name, value in pairs(map) do
    words[#words + 1] = name .. "=" .. value
  end
  table.sort(words)
  return table.concat(words, " ")
end

local Plan = {}

function Plan:__tostring()
  local heading = "method %s, alignments %s, workspace %.0f bytes"
  local lines = { heading:format(self.method, show_pairs(self.alignments), self.workspace) }
  for _, step in ipairs(self.kernels) do
    lines[#lines + 1] = ("  %s: grid %s, block %s, shared %d; %s"):format(
      step.name,
      table.concat(step.grid, "x"),
      table.concat(step.block, "x"),
      step.shared,
      show_pairs(step.defines)
    )
  end
  return table.concat(lines, "\n")
end

local function describe_step(plan, index)
  local step = plan.steps[index]
  local defines = {}
  for name, value in ffi.string(step.defines):gmatch "(%S-)=(%S+)" do
    defines[name] = tonumber(value) or value
  end
  return {
    name = ffi.string(step.kernel),
    file = ffi.string(step.file),
    defines = defines,
    grid = sizes_of(step.shape.grid),
    block = sizes_of(step.shape.block),
    cluster = step.shape.cluster[0] > 0 and sizes_of(step.shape.cluster) or nil,
    shared = tonumber(step.shape.shared),
    report = function()
      return with_report("lt.explain", {}, function(report)
        return core.C.lt_step_report(core.context(), plan.steps[index], report)
      end)
    end,
  }
end

local planners, names = {}, {}

---What an operation would launch for these arguments. Nothing is compiled or run.
---@param operation string|function its name, or the function itself
---@param ... any its arguments
---@return lt.Plan
function lt.explain(operation, ...)
  local fill_in = check.choice("lt.explain", "operation", names[operation] or operation, planners)
  ---@type any
  local plan = ffi.new "lt_plan"
  core.check("lt.explain", fill_in(plan, ...))
  local kernels, alignments = {}, {}
  for index = 0, plan.step_count - 1 do
    kernels[index + 1] = describe_step(plan, index)
  end
  for index = 0, plan.operand_count - 1 do
    alignments[ffi.string(plan.operands[index].name)] = plan.operands[index].alignment
  end
  return setmetatable({
    method = ffi.string(plan.method),
    kernels = kernels,
    alignments = alignments,
    workspace = tonumber(plan.workspace_bytes),
  }, Plan)
end

local explain = {}

---@param name string
---@param operation function
---@param fill_in fun(plan: ffi.cdata*, ...: any): integer
function explain.register(name, operation, fill_in)
  planners[name], names[operation] = fill_in, name
end

return explain
