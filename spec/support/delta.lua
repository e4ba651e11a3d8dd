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

return delta
