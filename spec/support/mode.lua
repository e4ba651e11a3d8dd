local lt = require "lunatile"
local testing = require "lunatile.testing"

local mode = {}

-- Compares with the reference, after checking that the plan takes the path that is meant.
function mode.agrees(x, options, method)
  local plan = lt.explain("mode", x, options)
  assert(not method or plan.method == method, tostring(plan))
  local values, counts = lt.mode(x, options)
  local want_values, want_counts = lt.reference.mode(x, options)
  assert(values.dtype == x.dtype and counts.dtype == "int64")
  for _, pair in ipairs { { counts, want_counts }, { values, want_values } } do
    local close, why_not = testing.allclose(pair[1], pair[2], { rtol = 0, atol = 0 })
    assert(close, ("%s\n%s"):format(why_not, plan))
  end
end

function mode.of(x, options)
  local values, counts = lt.mode(x, options)
  return { values:totable(), counts:totable() }
end

function mode.random_mask(shape, dtype)
  return lt.randint(0, 2, shape, dtype or "bool")
end

return mode
