-- Numbered random calls of every operation.
--
-- A maker takes whether sizes may be large, and gives a case:
--   about     a table of its choices and tensors, for reports
--   call      queues the work, and gives a table of tensors
--   check     raises unless those, from the first call, are right
-- Whatever selects a kernel's variant comes from a short menu, which bounds the time to compile.

local delta = require "spec.stress.cases.delta"
local host = require "lunatile.host"
local lt = require "lunatile"
local sampling = require "spec.stress.cases.sampling"
local settings = require "spec.stress.settings"
local tensor = require "spec.stress.cases.tensor"

local cases = {}

cases.MAKERS = {
  { "arithmetic", tensor.arithmetic },
  { "map", tensor.map },
  { "copy", tensor.copy },
  { "reduction", tensor.reduction },
  { "mode", (require "spec.stress.cases.mode") },
  { "matmul", (require "spec.stress.cases.matmul") },
  { "sample", sampling.sample },
  { "verify", sampling.verify },
  { "dplr", delta.forward "dplr" },
  { "gated", delta.forward "gated" },
  { "kda", delta.forward "kda" },
  { "dplr_backward", delta.backward "dplr" },
  { "gated_backward", delta.backward "gated" },
  { "kda_backward", delta.backward "kda" },
}

local function maker_of(number)
  return unpack(cases.MAKERS[(number - 1) % #cases.MAKERS + 1])
end

function cases.name(number)
  return ("case %d of seed %d (%s)"):format(number, settings.seed, (maker_of(number)))
end

-- The same number gives the same case, in tensors of its own.
function cases.make(number, large)
  math.randomseed(settings.seed * 2 ^ 24 + number)
  lt.seed(math.random(2 ^ 30))
  return select(2, maker_of(number))(large)
end

local function show(value)
  if lt.is_tensor(value) then
    local shape, strides = host.show_shape(value.shape), host.show_shape(value.strides)
    return ("%s%s by %s @%d"):format(value.dtype, shape, strides, value:alignment())
  elseif type(value) ~= "table" then
    return tostring(value)
  end
  local words = {}
  for key, item in pairs(value) do
    if type(item) ~= "function" then
      words[#words + 1] = (type(key) == "string" and key .. " = " or "") .. show(item)
    end
  end
  return "{" .. table.concat(words, ", ") .. "}"
end

-- Runs `body` on a case. A failure shows the case, and how to run it alone.
function cases.try(number, body)
  local case
  local ok, failure = pcall(function()
    case = cases.make(number, settings.large)
    body(case)
  end)
  if not ok then
    local report = "%s\n%s\nalone: LUNATILE_STRESS_SEED=%d LUNATILE_STRESS_FIRST=%d "
      .. "LUNATILE_STRESS_CASES=1 LUNATILE_STRESS_LARGE=%d"
    failure = type(failure) == "table" and failure.message or failure
    local about = show(case and case.about)
    error(report:format(failure, about, settings.seed, number, settings.large and 1 or 0), 0)
  end
end

-- Makes a spec of each case that the environment selects.
function cases.each(sentence, body)
  local spec, first = getfenv(2), settings.number("FIRST", 1)
  for number = first, first + settings.number("CASES", #cases.MAKERS) - 1 do
    spec.it(cases.name(number) .. " " .. sentence, function()
      if require("lunatile.core").is_lost() then
        spec.pending "an earlier case made the GPU fault"
      end
      cases.try(number, function(case)
        body(case, number)
      end)
    end)
  end
end

return cases
