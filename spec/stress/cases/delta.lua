-- The delta rules and their gradients, against the references.

local draw = require "spec.stress.draw"
local helpers = require "spec.support.helpers"
local layouts = require "spec.stress.layouts"
local lt = require "lunatile"
local support = require "spec.support.delta"
local testing = require "lunatile.testing"

local delta = {}

local random = math.random

-- K, V, the dtype and the layout. `group` is the value heads for each head of keys.
local MENU = {
  dplr = {
    { 64, 64, "bfloat16", "padded", initial = true },
    { 50, 50, "float16", "dense" },
    { 20, 33, "float32", "stepped", initial = true },
    { 128, 128, "bfloat16", "shifted", initial = true },
    { 200, 72, "bfloat16", "dense", initial = true },
  },
  gated = {
    { 128, 128, "bfloat16", "padded", initial = true, group = 2, l2norm = true },
    { 32, 200, "float16", "shifted", plain = true },
    { 100, 24, "float32", "shifted", initial = true },
    { 256, 256, "bfloat16", "padded" },
    { 60, 17, "float16", "stepped", initial = true, group = 3 },
  },
  kda = {
    { 64, 100, "bfloat16", "shifted", initial = true, l2norm = true },
    { 144, 40, "float16", "padded", initial = true, group = 2 },
    { 16, 16, "float32", "padded" },
    { 128, 128, "bfloat16", "padded", l2norm = true },
    { 36, 130, "float32", "dense", initial = true, group = 2, l2norm = true },
  },
}
-- Over fewer tokens and heads, an RMS error is a matter of luck.
local FEWEST_ROWS = 32
-- Larger ones take the simulator seconds.
local LARGEST_SMALL_STATE = 6400

-- stylua: ignore
local GATES = {
  false, -- those of trained models
  false,
  function(shape) return lt.rand(shape) * -0.02 end,
  function(shape) return lt.rand(shape) * -3.4 end,
  function(shape) return lt.rand(shape):log() * 8 end,
  function(shape) return lt.where(lt.rand(shape):lt(0.03), -math.huge, -0.2) end,
}

-- Repeats make empty sequences.
local function offsets_for(tokens)
  local offsets = helpers.list(random(0, 6), function()
    return draw.chance(0.5) and draw.size(tokens) or random(0, tokens)
  end)
  table.insert(offsets, 0)
  table.insert(offsets, tokens)
  table.sort(offsets)
  return draw.chance(0.5) and offsets or layouts.input(lt.tensor(offsets, "int32"))
end

-- `work` bounds the products of a state's elements, tokens and heads, and so the reference's time.
local function arguments_for(rule, work)
  local entry
  repeat
    entry = draw.among(MENU[rule])
  until entry[1] * entry[2] <= math.max(work, LARGEST_SMALL_STATE)
  local keys, columns, dtype, kind = unpack(entry)
  local group, packed = entry.group or 1, draw.chance(0.4)
  local rows = math.min(math.max(work / (keys * columns), FEWEST_ROWS), 2000) / group
  local tokens = math.max(draw.size(rows), draw.size(rows), packed and 8 or 1)
  local batch = packed and 1 or draw.size(math.min(rows / tokens, 9))
  local heads = math.max(
    draw.size(math.min(rows / tokens / batch, 9)),
    math.ceil(FEWEST_ROWS / (tokens * batch * group))
  )
  local sizes = { batch, tokens, heads, keys, V = columns, HV = heads * group, dtype = dtype }
  sizes.gates = draw.among(GATES)
  local inputs = support.inputs(rule, sizes)
  inputs.g, inputs.cu_seqlens =
    not entry.plain and inputs.g or nil, packed and offsets_for(tokens) or nil
  local arguments = support.for_backward(inputs)
  arguments.initial_state = entry.initial and arguments.initial_state or nil
  for _, name in ipairs { "q", "k", "v", "a", "b", "gk", "g", "beta", "d_o" } do
    local x = arguments[name]
    arguments[name] = x and layouts.input(x, #x.shape == 4 and kind or nil)
  end
  arguments.l2norm = entry.l2norm
  arguments.scale = draw.chance(0.3) and 0.3 or nil
  arguments.part_length = draw.chance(0.4) and random(64, 100) or nil
  return arguments
end

function delta.forward(rule)
  return function(large)
    local arguments = support.forward_part(arguments_for(rule, large and 6e6 or 0))
    local want, check_guards = { lt.reference.delta[rule](arguments) }, nil
    if arguments.initial_state and draw.chance(0.5) then
      local state
      state, check_guards = layouts.output(arguments.initial_state.shape, "float32", "dense")
      arguments.initial_state, arguments.inplace = state:copy(arguments.initial_state), true
    end
    return {
      about = arguments,
      call = function()
        return { lt.delta[rule](arguments) }
      end,
      check = function(results)
        local plan = lt.explain("delta." .. rule, arguments)
        local is_cut, is_plain = #plan.kernels > 2, not (arguments.g or arguments.gk)
        local limit = support.TOLERANCE[(is_cut or is_plain) and "dplr" or rule]
        assert(testing.rms_close(results[1], want[1], plan.method == "chunks" and limit or nil))
        assert(testing.rms_close(results[2], want[2], plan.method == "chunks" and limit or 1e-6))
        return check_guards and check_guards()
      end,
    }
  end
end

function delta.backward(rule)
  return function(large)
    local arguments, backward = arguments_for(rule, large and 2e6 or 0), rule .. "_backward"
    local saving = draw.chance(0.5)
      and support.with(support.forward_part(arguments), { save = true })
    return {
      about = arguments,
      call = function()
        local saved = saving and select(3, lt.delta[rule](saving)) or nil
        return lt.delta[backward](support.with(arguments, { saved = saved }))
      end,
      check = function(results)
        local limits = arguments.q.dtype == "float32" and { 1e-5 } or nil
        support.check_gradients(rule, arguments, results, limits)
      end,
    }
  end
end

return delta
