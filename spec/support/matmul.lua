local lt = require "lunatile"
local testing = require "lunatile.testing"

local matmul = {}

-- Small integers make every method exact. `turned` gives the last two dimensions the other order.
function matmul.integers(shape, dtype, turned)
  local x = lt.randint(-3, 4, shape):to(dtype)
  return turned and x:transpose(-1, -2):contiguous():transpose(-1, -2) or x
end

-- The result must be the reference's, rounded to its dtype.
function matmul.exact(a, b, options)
  local want = lt.reference.matmul(a, b, options)
  local got = lt.matmul(a, b, options)
  local same, why_not = testing.allclose(got, want:to(got.dtype), { rtol = 0, atol = 0 })
  assert(
    same,
    not same and ("%s\n%s"):format(why_not, tostring(lt.explain("matmul", a, b, options)))
  )
  return got
end

return matmul
