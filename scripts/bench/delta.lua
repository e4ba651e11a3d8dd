-- The delta rule's forward pass beside flash-linear-attention (FLA). Times are cold, in microseconds.

local lt = require "lunatile"
local support = require "support"
local testing = require "lunatile.testing"

support.begin "Delta rule"

local function random_lengths(total)
  local lengths = {}
  while total > 0 do
    local length = math.random(16, 4096)
    lengths[#lengths + 1] = total - length < 16 and total or length
    total = total - lengths[#lengths]
  end
  return lengths
end

local function equal_lengths(count, length)
  local lengths = {}
  for i = 1, count do
    lengths[i] = length
  end
  return lengths
end

local function unit_rows(shape)
  local x = lt.randn(shape)
  return x / (x * x):sum(4):sqrt():view { shape[1], shape[2], shape[3], 1 }
end

local function inputs_of(case)
  local shape, scalars = case.shape, { unpack(case.shape, 1, 3) }
  local gates = case.op == "gated" and scalars or shape
  local g = case.strong and lt.rand(gates):log() * 8
    or case.op == "dplr" and lt.randn(gates):sigmoid() * -0.6065
    or lt.randn(gates):sigmoid():log() / (case.faint and 1e4 or 4)
  local inputs = {
    q = unit_rows(shape):to "bfloat16",
    k = unit_rows(shape):to "bfloat16",
    v = lt.randn(shape, "bfloat16"),
  }
  if case.op == "dplr" then
    local removed = unit_rows(shape)
    inputs.a, inputs.gk = (-removed):to "bfloat16", g:to "bfloat16"
    inputs.b = (removed * lt.randn(shape):sigmoid()):to "bfloat16"
  else
    inputs.g, inputs.beta = g, lt.randn(scalars):sigmoid():to "bfloat16"
  end
  return inputs
end

math.randomseed(2027)
local lengths = random_lengths(32768)
local cases = {
  { op = "dplr", shape = { 8, 4096, 64, 64 } },
  { op = "dplr", shape = { 8, 4096, 32, 128 } },
  { op = "dplr", shape = { 1, 32768, 64, 64 } },
  { op = "gated", shape = { 8, 4096, 32, 128 } },
  { op = "gated", shape = { 1, 32768, 32, 128 } },
  { op = "kda", shape = { 4, 4096, 32, 128 } },
  { op = "kda", shape = { 1, 32768, 32, 128 } },
  { op = "dplr", shape = { 8, 4096, 64, 50 } },
  { op = "dplr", shape = { 8, 4096, 32, 100 } },
  { op = "dplr", shape = { 8, 4096, 64, 64 }, strong = true },
  { op = "gated", shape = { 8, 4096, 32, 128 }, strong = true },
  { op = "kda", shape = { 4, 4096, 32, 128 }, strong = true },
  { op = "gated", shape = { 256, 1, 32, 128 }, decode = true },
  { op = "kda", shape = { 256, 1, 32, 128 }, decode = true },
  { op = "dplr", shape = { 256, 1, 32, 128 }, decode = true },
}

-- These come last, or their small sizes would choose FLA's configurations.
local checks, requests = {}, { unpack(cases) }
for i, size in ipairs { { "dplr", 64, 64 }, { "gated", 32, 128 }, { "kda", 32, 128 } } do
  local case =
    { op = size[1], shape = { 1, 256, size[2], size[3] }, folder = support.make_folder() }
  checks[i], requests[#requests + 1] = { case = case, inputs = inputs_of(case) }, case
  for name, x in pairs(checks[i].inputs) do
    support.write_floats(("%s/%s.bin"):format(case.folder, name), x)
  end
end
local peers = support.peers("delta", requests)

for _, case in ipairs {
  { op = "dplr", shape = { 1, 32768, 64, 64 }, lengths = lengths },
  { op = "gated", shape = { 1, 32768, 32, 128 }, lengths = lengths },
  { op = "gated", shape = { 1, 4096 * 63, 4, 128 }, lengths = equal_lengths(4096, 63) },
  { op = "gated", shape = { 1, 4096 * 64, 4, 128 }, lengths = equal_lengths(4096, 64) },
  { op = "gated", shape = { 1, 32768, 32, 128 }, faint = true },
  { op = "gated", shape = { 1, 327680, 32, 128 } },
  { op = "gated", shape = { 1, 32768, 4, 128 } },
  { op = "gated", shape = { 3, 700, 12, 96 } },
  { op = "kda", shape = { 4, 4096, 16, 256 } },
} do
  cases[#cases + 1] = case
end

local function bytes_of(x)
  return x:numel() * tonumber(x.dtype:match "%d+") / 8
end

-- Of the first 512 tokens of one head, as the reference is slow.
local function error_of(case, inputs, o)
  local function corner(x)
    return x:narrow(1, 1, 1)
      :narrow(2, 1, math.min(512, case.lengths and case.lengths[1] or x.shape[2]))
      :narrow(3, 1, 1)
  end
  local part = {}
  for name, x in pairs(inputs) do
    part[name] = corner(x)
  end
  return ("%.4f"):format(testing.rms_error(corner(o), (lt.reference.delta[case.op](part))))
end

local function label(case)
  local words = { case.op .. " " .. table.concat(case.shape, ", ") }
  words[#words + 1] = case.lengths and ("%d sequences"):format(#case.lengths)
  words[#words + 1] = case.strong and "gates near -8" or case.faint and "almost no decay" or nil
  return table.concat(words, "; ")
end

support.floor_us(0)
support.header("B, T, H, K = V", "lunatile", "Floor", "FLA", "Speed-up", "Error", "Workspace, MB")
for i, case in ipairs(cases) do
  local tensors, arguments, bytes = inputs_of(case), {}, 0
  for name, x in pairs(tensors) do
    arguments[name], bytes = x, bytes + bytes_of(x)
  end
  if case.lengths then
    local offsets = { 0 }
    for j, length in ipairs(case.lengths) do
      offsets[j + 1] = offsets[j] + length
    end
    arguments.cu_seqlens = lt.tensor(offsets, "int32")
  end
  local o, state = lt.delta[case.op](arguments)
  if case.decode then
    arguments.initial_state, arguments.inplace = state:copy(lt.randn(state.shape)), true
  end
  bytes = bytes + bytes_of(o) + bytes_of(state) * (case.decode and 2 or 1)
  local time = lt.bench(function()
    lt.delta[case.op](arguments):free()
  end, { seconds = 0.05, warm = false, wall = false }).median_us
  local fla = peers[i].fla
  support.row(
    label(case),
    time,
    support.floor_us(bytes),
    fla,
    fla and fla / time,
    error_of(case, tensors, o),
    lt.explain(lt.delta[case.op], arguments).workspace / 1e6
  )
end

support.header("Relative RMS error on the same data", "lunatile", "FLA", "Between them")
for _, check in ipairs(checks) do
  local ours, want =
    lt.delta[check.case.op](check.inputs), lt.reference.delta[check.case.op](check.inputs)
  local theirs = support.read_floats(check.case.folder .. "/o.bin", ours.shape)
  local function error_text(got, wanted)
    return got and ("%.4f"):format(testing.rms_error(got, wanted))
  end
  support.row(
    label(check.case),
    error_text(ours, want),
    error_text(theirs, want),
    error_text(theirs, ours)
  )
  support.remove_folder(check.case.folder)
end
