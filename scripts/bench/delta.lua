-- The delta rule beside flash-linear-attention (FLA): forward, and forward with backward.

local lt = require "lunatile"
local support = require "support"
local system = require "lunatile.system"
local testing = require "lunatile.testing"

local function offsets_of(total, next_length)
  local offsets = { 0 }
  while offsets[#offsets] < total do
    local reached = offsets[#offsets] + next_length()
    offsets[#offsets + 1] = total - reached < 16 and total or reached
  end
  return offsets
end

local function equal_lengths(count, length)
  return offsets_of(count * length, function()
    return length
  end)
end

local function unit_rows(shape)
  local x = lt.randn(shape)
  return x / (x * x):sum(4):sqrt():view { shape[1], shape[2], shape[3], 1 }
end

local function inputs_of(case)
  local shape, scalars, dtype = case.shape, { unpack(case.shape, 1, 3) }, case.dtype or "bfloat16"
  local gates = case.op == "gated" and scalars or shape
  local g = case.strong and lt.rand(gates):log() * 8
    or case.op == "dplr" and lt.randn(gates):sigmoid() * -0.6065
    or lt.randn(gates):sigmoid():log() / (case.faint and 1e4 or 4)
  local keys = { shape[1], shape[2], case.key_heads or shape[3], shape[4] }
  local inputs =
    { q = unit_rows(keys):to(dtype), k = unit_rows(keys):to(dtype), v = lt.randn(shape, dtype) }
  if case.op == "dplr" then
    local removed = unit_rows(shape)
    inputs.a, inputs.gk = (-removed):to(dtype), g:to(dtype)
    inputs.b = (removed * lt.randn(shape):sigmoid()):to(dtype)
  else
    inputs.g, inputs.beta = g, lt.randn(scalars):sigmoid():to(dtype)
  end
  return inputs
end

math.randomseed(2027)
local ragged = offsets_of(32768, function()
  return math.random(16, 4096)
end)

local forward = {
  { op = "dplr", shape = { 8, 4096, 64, 64 }, peer = true },
  { op = "dplr", shape = { 8, 4096, 32, 128 }, peer = true },
  { op = "dplr", shape = { 1, 32768, 64, 64 }, peer = true },
  { op = "gated", shape = { 8, 4096, 32, 128 }, peer = true },
  { op = "gated", shape = { 1, 32768, 32, 128 }, peer = true },
  { op = "kda", shape = { 4, 4096, 32, 128 }, peer = true },
  { op = "kda", shape = { 1, 32768, 32, 128 }, peer = true },
  { op = "dplr", shape = { 8, 4096, 64, 50 }, peer = true },
  { op = "dplr", shape = { 8, 4096, 32, 100 }, peer = true },
  { op = "dplr", shape = { 8, 4096, 64, 64 }, strong = true, peer = true },
  { op = "gated", shape = { 8, 4096, 32, 128 }, strong = true, peer = true },
  { op = "kda", shape = { 4, 4096, 32, 128 }, strong = true, peer = true },
  { op = "gated", shape = { 256, 1, 32, 128 }, decode = true, peer = true },
  { op = "kda", shape = { 256, 1, 32, 128 }, decode = true, peer = true },
  { op = "dplr", shape = { 256, 1, 32, 128 }, decode = true, peer = true },
  { op = "dplr", shape = { 1, 32768, 64, 64 }, offsets = ragged },
  { op = "gated", shape = { 1, 32768, 32, 128 }, offsets = ragged },
  { op = "gated", shape = { 1, 4096 * 63, 4, 128 }, offsets = equal_lengths(4096, 63) },
  { op = "gated", shape = { 1, 4096 * 64, 4, 128 }, offsets = equal_lengths(4096, 64) },
  { op = "gated", shape = { 1, 32768, 32, 128 }, faint = true },
  { op = "gated", shape = { 1, 327680, 32, 128 } },
  { op = "gated", shape = { 1, 32768, 4, 128 } },
  { op = "gated", shape = { 3, 700, 12, 96 } },
  { op = "kda", shape = { 4, 4096, 16, 256 } },
}

-- FLA's gated backward pass refuses to run on Hopper with Triton 3.6.
local training = {
  { op = "dplr", shape = { 8, 4096, 64, 64 }, peer = true },
  { op = "dplr", shape = { 8, 4096, 32, 128 }, peer = true },
  { op = "dplr", shape = { 1, 32768, 64, 64 }, peer = true },
  { op = "kda", shape = { 4, 4096, 32, 128 }, peer = true },
  { op = "kda", shape = { 1, 32768, 32, 128 }, peer = true },
  { op = "gated", shape = { 8, 4096, 32, 128 } },
  { op = "gated", shape = { 8, 4096, 32, 128 }, key_heads = 16 },
  { op = "gated", shape = { 1, 32768, 32, 128 }, offsets = ragged },
  { op = "gated", shape = { 1, 32768, 4, 128 }, faint = true },
  { op = "dplr", shape = { 8, 4096, 64, 50 } },
  { op = "kda", shape = { 4, 4096, 32, 128 }, strong = true },
  { op = "kda", shape = { 4, 4096, 16, 256 } },
  { op = "kda", shape = { 4, 4096, 32, 128 }, dtype = "float32" },
}

local function label(case)
  local words = { case.op .. " " .. table.concat(case.shape, ", ") }
  words[#words + 1] = case.offsets and ("%d sequences"):format(#case.offsets - 1)
  words[#words + 1] = case.strong and "gates near -8" or case.faint and "almost no decay" or nil
  words[#words + 1] = case.key_heads and ("%d key heads, l2norm"):format(case.key_heads)
    or case.dtype
  return table.concat(words, "; ")
end

-- The first 512 tokens of the first head, as the reference is slow.
local function corner_of(case, tensors)
  local part, length = {}, math.min(512, case.offsets and case.offsets[2] or case.shape[2])
  for name, x in pairs(tensors) do
    part[name] = lt.is_tensor(x)
        and #x.shape > 2
        and x:narrow(1, 1, 1):narrow(2, 1, length):narrow(3, 1, 1)
      or nil
  end
  return part
end

local function arguments_of(case)
  local arguments, bytes = inputs_of(case), 0
  for _, x in pairs(arguments) do
    bytes = bytes + support.bytes(x)
  end
  arguments.cu_seqlens = case.offsets and lt.tensor(case.offsets, "int32")
  arguments.l2norm = case.key_heads and true
  return arguments, bytes
end

local function setup_forward(case)
  local run, arguments, bytes = lt.delta[case.op], arguments_of(case)
  local o, state = run(arguments)
  local want = lt.reference.delta[case.op](corner_of(case, arguments))
  if case.decode then
    arguments.initial_state, arguments.inplace = state:copy(lt.randn(state.shape)), true
  end
  local columns = {
    rms_error = testing.rms_error(corner_of(case, { o })[1], want),
    fla_us = case.fla_us,
    workspace_mb = lt.explain(run, arguments).workspace / 1e6,
  }
  return function()
    run(arguments):free()
  end, {
    bytes = bytes + support.bytes(o, state, case.decode and state or nil),
    columns = support.beside(columns),
  }
end

-- With d_o zero outside a corner, that corner's gradients are those of the corner alone.
local function worst_error(case, arguments, d_o)
  local given = { d_o = lt.zeros(d_o.shape, d_o.dtype) }
  for name, value in pairs(arguments) do
    given[name] = value
  end
  local part, worst = corner_of(case, given), 0
  part.d_o:copy(corner_of(case, { d_o })[1])
  part.l2norm = arguments.l2norm
  local got = corner_of(case, lt.delta[case.op .. "_backward"](given))
  for name, want in pairs(lt.reference.delta[case.op .. "_backward"](part)) do
    worst = math.max(worst, testing.rms_error(got[name], want))
  end
  return worst
end

local function setup_training(case)
  local run, back, arguments, bytes =
    lt.delta[case.op], lt.delta[case.op .. "_backward"], arguments_of(case)
  local d_o = lt.randn(case.shape, arguments.v.dtype)
  local columns = { fla_us = case.fla_us, worst_rms_error = worst_error(case, arguments, d_o) }
  arguments.save, arguments.d_o = true, d_o
  columns.memory_over_inputs = lt.explain(back, arguments).workspace / bytes
  local function step()
    arguments.d_o, arguments.saved = nil, nil
    local o, state, saved = run(arguments)
    arguments.d_o, arguments.saved = d_o, saved
    for _, gradient in pairs(back(arguments)) do
      gradient:free()
    end
    o:free()
    state:free()
    saved.work:free()
  end
  return step, { bytes = 3 * bytes + 2 * support.bytes(d_o), columns = support.beside(columns) }
end

local function setup_check(check)
  local run, want = lt.delta[check.case.op], lt.reference.delta[check.case.op](check.inputs)
  return function()
    run(check.inputs)
  end, {
    columns = {
      rms_error = testing.rms_error(run(check.inputs), want),
      rms_error_of_fla = check.theirs and testing.rms_error(check.theirs, want),
    },
  }
end

local function run()
  local requests = {}
  for _, cases in ipairs { forward, training } do
    for _, case in ipairs(cases) do
      case.label, case.backward = label(case), cases == training
      requests[#requests + 1] = case
    end
  end

  -- The small cases come last, or their sizes would choose FLA's configurations.
  local checks = {}
  system.with_folder(function(folder)
    for i, size in ipairs { { "dplr", 64, 64 }, { "gated", 32, 128 }, { "kda", 32, 128 } } do
      local case = {
        op = size[1],
        shape = { 1, 256, size[2], size[3] },
        path = ("%s/%d.safetensors"):format(folder, i),
      }
      checks[i], requests[#requests + 1] =
        { label = label(case), case = case, inputs = inputs_of(case) }, case
      lt.save(case.path, checks[i].inputs)
    end
    local times = support.peers("delta", requests)
    for _, check in ipairs(checks) do
      check.theirs = lt.load(check.case.path).o
    end
    for i, case in ipairs(requests) do
      case.fla_us = times[i].fla_us
    end
  end)

  support.cases("delta_forward", forward, support.COLD, setup_forward)
  support.cases("delta_training", training, support.COLD, setup_training)
  support.cases("delta_errors", checks, support.COLD, setup_check)
end

-- FLA tunes itself for minutes on each new count and size of heads. So it is the peer of a third
-- of the cases, which take those from a listed case.
local function drawn_case(listed)
  local like = math.random(3) == 1 and listed[math.random(5)]
  local heads, size = support.size(1, 96), support.pick { 48, 64, 128 }
  if like then
    heads, size = unpack(like.shape, 3)
  end
  local tokens = support.size(2, 2 ^ 27 / heads / size)
  local batch = support.size(1, math.min(tokens / 2, 64))
  local case = {
    op = like and like.op or support.pick { "dplr", "gated", "kda" },
    shape = { batch, math.floor(tokens / batch), heads, size },
    peer = like and true,
    backward = listed == training,
  }
  case[like and "usual" or support.pick { "strong", "faint", "usual" }] = true
  case.faint = case.op ~= "dplr" and case.faint
  case.label = label(case)
  return case
end

local function measure_wide(name, listed, setup)
  local cases = support.drawn(function()
    return drawn_case(listed)
  end)
  local times = support.peers("delta", cases)
  for i, case in ipairs(cases) do
    case.fla_us = times[i].fla_us
  end
  support.cases(name, cases, support.BRIEF, setup)
end

local function run_wide()
  measure_wide("wide_delta_forward", forward, setup_forward)
  measure_wide("wide_delta_training", training, setup_training)
end

return { run = run, run_wide = run_wide }
