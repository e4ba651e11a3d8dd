local lt = require "lunatile"
local testing = require "lunatile.testing"

local delta = {}

delta.RULES = { "dplr", "gated", "kda" }
-- flash-linear-attention's, for the relative RMS error of outputs and states.
delta.TOLERANCE = { dplr = 0.007, gated = 0.005, kda = 0.005 }

function delta.unit_rows(shape)
  local x = lt.randn(shape)
  return x / (x * x):sum(4):sqrt():view { shape[1], shape[2], shape[3], 1 }
end

-- `sizes` is {B, T, H, K}, with V, HV, dtype and `gates`, a function of a shape, if need be.
function delta.inputs(rule, sizes)
  local b, t, h, k = unpack(sizes)
  local dtype, heads = sizes.dtype or "bfloat16", sizes.HV or h
  local keys = { b, t, h, k }
  local inputs = {
    q = delta.unit_rows(keys):to(dtype),
    k = delta.unit_rows(keys):to(dtype),
    v = lt.randn({ b, t, heads, sizes.V or k }, dtype),
  }
  if rule == "dplr" then
    local removed = delta.unit_rows(keys)
    inputs.a, inputs.b = (-removed):to(dtype), (removed * lt.randn(keys):sigmoid()):to(dtype)
    inputs.gk = (sizes.gates and sizes.gates(keys) or lt.randn(keys):sigmoid() * -0.6065):to(dtype)
  else
    local shape = { b, t, heads, rule == "kda" and k or nil }
    inputs.g = sizes.gates and sizes.gates(shape) or lt.randn(shape):sigmoid():log() / 4
    inputs.beta = lt.randn({ b, t, heads }):sigmoid():to(dtype)
  end
  return inputs
end

function delta.with(inputs, changes)
  local merged = {}
  for _, source in ipairs { inputs, changes } do
    for key, value in pairs(source) do
      merged[key] = value
    end
  end
  return merged
end

-- The same call on some of the tokens (dim 2), rows of the batch (1) or heads (3).
function delta.narrowed(inputs, dim, first, length)
  local part = delta.with(inputs, {})
  for _, key in ipairs { "q", "k", "v", "a", "b", "gk", "g", "beta" } do
    part[key] = inputs[key] and inputs[key]:narrow(dim, first, length)
  end
  return part
end

function delta.agrees(rule, inputs, tolerance)
  local want = { lt.reference.delta[rule](inputs) }
  local got = { lt.delta[rule](inputs) }
  for i, name in ipairs { "output", "state" } do
    local close, why_not = testing.rms_close(got[i], want[i], tolerance or delta.TOLERANCE[rule])
    assert(
      close,
      not close
        and ("%s's %s: %s\n%s"):format(
          rule,
          name,
          why_not,
          tostring(lt.explain("delta." .. rule, inputs))
        )
    )
  end
  return unpack(got)
end

local function faint(shape)
  return lt.rand(shape) * -1e-4
end

-- Inputs with these keys as q and k, and almost no decay.
function delta.with_keys(rule, tokens, keys, strength)
  local given = delta.inputs(rule, { 1, tokens, 1, 64, gates = faint })
  keys = (keys / (keys * keys):sum(4):sqrt():view { 1, -1, 1, 1 })
    :expand(given.k.shape)
    :to "bfloat16"
  given.q, given.k = keys, keys
  if rule == "dplr" then
    given.a, given.b = -keys, (keys:to "float32" * strength):to "bfloat16"
  else
    given.beta = lt.full(given.beta.shape, strength, "bfloat16")
  end
  return given
end

-- Adds the gradients of the output and the final state, and an initial state.
function delta.for_backward(inputs)
  local shape, offsets = inputs.v.shape, inputs.cu_seqlens
  local count = lt.is_tensor(offsets) and offsets:numel() or offsets and #offsets
  local state = { count and count - 1 or shape[1], shape[3], inputs.k.shape[4], shape[4] }
  return delta.with({
    d_o = lt.randn(shape, inputs.v.dtype),
    d_state = lt.randn(state) * 0.03,
    initial_state = lt.randn(state) * 0.1,
  }, inputs)
end

function delta.forward_part(arguments)
  local part = delta.with(arguments, {})
  part.d_o, part.d_state, part.saved = nil, nil, nil
  return part
end

-- By default to flash-linear-attention's tolerances. A `limits` entry of math.huge asks only for
-- finite values.
function delta.check_gradients(rule, arguments, got, limits)
  local want = lt.reference.delta[rule .. "_backward"](arguments)
  for name, x in pairs(want) do
    local limit = limits and (limits[name] or limits[1])
      or (name == "g" or name == "beta") and 0.02
      or 0.008
    local found = testing.rms_error(got[name], x)
    assert(found <= limit and found < math.huge, ("%s's d%s errs by %g"):format(rule, name, found))
    assert.equal(arguments[name].dtype, got[name].dtype)
  end
  return got
end

function delta.gradients_agree(rule, arguments, limits)
  return delta.check_gradients(rule, arguments, lt.delta[rule .. "_backward"](arguments), limits)
end

return delta
