-- Autotuning.

local bench = require "lunatile.lab.bench"
local check = require "lunatile.check"
local core = require "lunatile.core"
local display = require "lunatile.lab.display"
local json = require "dkjson"
local kernel = require "lunatile.kernel"
local rehearsal = require "lunatile.lab.rehearsal"
local space = require "lunatile.lab.space"
local system = require "lunatile.system"
local tolerance = require "lunatile.tolerance"

---@class lunatile
local lt = require "lunatile.public"

---@class lt.Tuning
---@field kernel lt.Kernel
---@field arguments any[] the kernel's; they are never written
---@field defines? table<string, (string|number|boolean)[]> each macro's values to try
---@field launch lt.Launch|lt.Launch[]|fun(defines: table): any shapes to try; nil skips those
---@field outputs? lt.Tensor[] arguments that the kernel must write whole
---@field updates? lt.Tensor[] arguments that it reads and writes
---@field reference lt.Tensor|lt.Tensor[]|function the right outputs and updates, or their maker
---@field tolerance? {rtol?: number, atol?: number} by default that of `allclose`
---@field bench? lt.BenchOptions
---@field remember? boolean false tunes afresh, and keeps nothing

---@class lt.Candidate
---@field defines table<string, string|number|boolean>
---@field launch lt.Launch
---@field median_us? number
---@field error? string why it was skipped

---The winner, to be called as `best.kernel(best.launch, ...)`.
---@class lt.Tuned: lt.Candidate
---@field kernel lt.Kernel
---@field candidates? lt.Candidate[] all that were tried; nil if the winner was remembered

local OPERATION = "lt.autotune"
local OPTIONS = {
  kernel = true,
  arguments = true,
  defines = true,
  launch = true,
  outputs = true,
  updates = true,
  reference = true,
  tolerance = true,
  bench = true,
  remember = "boolean",
}
local DIFFERS = [[!(got == want || (got != got && want != want) ||
  (isfinite(double(want)) && fabs(double(got) - want) <= atol + rtol * fabs(double(want))))]]
local MOST_REASONS = 5

local function candidates_of(tuning)
  local candidates = {}
  local points, names = space.points(OPERATION, "defines", tuning.defines or {})
  for _, defines in ipairs(points) do
    local shapes = tuning.launch
    shapes = type(shapes) == "function" and (shapes(defines) or {}) or shapes
    shapes = check.type(OPERATION, "launch", shapes, "table").grid and { shapes } or shapes
    for _, launch in ipairs(check.list(OPERATION, "launch", shapes)) do
      check.options(OPERATION, launch, { grid = true, block = true, shared = true, cluster = true })
      candidates[#candidates + 1] = { defines = defines, launch = launch }
    end
  end
  return candidates, names
end

-- Each has its position among the arguments, and whether to poison it.
local function results_of(tuning)
  local list = {}
  for _, what in ipairs { "outputs", "updates" } do
    for i, x in ipairs(check.list(OPERATION, what, tuning[what] or {})) do
      local result = { poisoned = what == "outputs", name = ("%s[%d]"):format(what, i) }
      for position, argument in ipairs(tuning.arguments) do
        result.position = rawequal(rehearsal.tensor_of(argument), x) and position or result.position
      end
      if not result.position then
        core.raise(OPERATION, "%s: expected one of the tensors in arguments", result.name)
      end
      list[#list + 1] = result
    end
  end
  if #list == 0 then
    core.raise(OPERATION, "expected outputs or updates to check")
  end
  return list
end

local function add_wanted_values(results, reference, copies)
  local wanted = type(reference) == "function" and { reference(unpack(copies)) }
    or type(reference) == "table" and reference
    or { reference }
  for i, result in ipairs(results) do
    result.got = rehearsal.tensor_of(copies[result.position])
    result.want = check.tensor(OPERATION, "the reference for " .. result.name, wanted[i]):clone()
    if space.canonical(result.want.shape) ~= space.canonical(result.got.shape) then
      core.raise(OPERATION, "the reference for %s has another shape", result.name)
    end
  end
end

local function verify(tuning, results, run)
  for _, result in ipairs(results) do
    if result.poisoned then
      local wrong = result.got.dtype:find "float" and "want != want ? 0.0f : NAN" or "want ? 0 : 91"
      lt.map(wrong, { want = result.want }, { out = result.got })
    end
  end
  run()
  for _, result in ipairs(results) do
    local operands = { got = result.got, want = result.want }
    operands.rtol, operands.atol = tolerance(OPERATION, result.got.dtype, tuning.tolerance)
    local exact = operands.rtol == 0 and operands.atol == 0 and not result.got.dtype:find "float"
    local wrong =
      lt.map(exact and "got != want" or DIFFERS, operands, { dtype = "bool" }):sum():item()
    if wrong > 0 then
      error(("%.0f elements of %s differ from the reference"):format(wrong, result.name), 0)
    end
  end
end

local function search(tuning, candidates, names)
  local results, copies, refresh = results_of(tuning), rehearsal.copies(tuning.arguments)
  local timing = { seconds = 0.05, warm = false, wall = false }
  for name, value in pairs(check.options(OPERATION, tuning.bench, bench.OPTIONS)) do
    timing[name] = value
  end
  refresh()
  add_wanted_values(results, tuning.reference, copies)
  local best, reasons = nil, {}
  for index, candidate in ipairs(candidates) do
    local ok, failure = core.pass_interrupt(pcall(function()
      local variant = kernel.rebuilt(OPERATION, tuning.kernel, candidate.defines)
      local function run()
        variant(candidate.launch, unpack(copies))
      end
      refresh()
      verify(tuning, results, run)
      candidate.median_us = lt.bench(run, timing).median_us
    end))
    if not ok then
      candidate.error = tostring(failure)
      reasons[#reasons + 1] = ("\n  candidate %d (%s): %s"):format(
        index,
        display.point(candidate.defines, names),
        failure
      )
      if core.is_lost() then
        core.raise(OPERATION, "the GPU is lost to%s", reasons[#reasons]:sub(3))
      end
    elseif not best or candidate.median_us < candidates[best].median_us then
      best = index
    end
  end
  if not best then
    local shown = table.concat(reasons, "", 1, math.min(#reasons, MOST_REASONS))
    core.raise(OPERATION, "none of %d candidates works%s", #candidates, shown)
  end
  return best
end

local function memory_path(tuning, candidates, source)
  local folder, device = tuning.remember ~= false and system.probe "cache", lt.device()
  return folder
    and ("%s/tuned-%s.json"):format(
      folder,
      system.digest(space.canonical {
        { device.name, device.arch, device.multiprocessors, lt.version, (system.probe "nvrtc") },
        kernel.digest(source),
        candidates,
        rehearsal.outline(tuning.arguments),
        tuning.tolerance or {},
      })
    )
end

---Tries every combination of defines and launch shapes on copies of the arguments, and gives the
---fastest whose results are right. The winner is remembered in the kernel cache.
---@param tuning lt.Tuning
---@return lt.Tuned
function lt.autotune(tuning)
  check.options(OPERATION, check.type(OPERATION, "tuning", tuning, "table"), OPTIONS)
  if getmetatable(tuning.kernel) ~= kernel.class then
    check.refuse(OPERATION, "kernel", "the result of lt.kernel or lt.kernel_file", tuning.kernel)
  end
  check.list(OPERATION, "arguments", tuning.arguments)
  tolerance(OPERATION, "float32", tuning.tolerance)
  local candidates, names = candidates_of(tuning)
  local path = memory_path(tuning, candidates, kernel.rebuilt(OPERATION, tuning.kernel, {}))
  local memory, tried = json.decode(path and system.read_file(path) or ""), nil
  if type(memory) ~= "table" or not candidates[memory.index] then
    local index = search(tuning, candidates, names)
    memory, tried = { index = index, median_us = candidates[index].median_us }, candidates
    if path then
      -- A cache that cannot be written costs only the next run's time.
      core.pass_interrupt(pcall(system.replace_file, OPERATION, path, json.encode(memory)))
    end
  end
  local best = candidates[memory.index]
  return {
    kernel = kernel.track(kernel.rebuilt(OPERATION, tuning.kernel, best.defines)),
    defines = best.defines,
    launch = best.launch,
    median_us = memory.median_us,
    candidates = tried,
  }
end
