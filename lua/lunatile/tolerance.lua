-- How close a result must be.

local check = require "lunatile.check"

-- Each is about twice the dtype's rounding error, or for the wider ones a few operations' worth.
local DEFAULTS = {
  float16 = { rtol = 1e-3, atol = 1e-5 },
  bfloat16 = { rtol = 8e-3, atol = 1e-5 },
  float32 = { rtol = 1e-5, atol = 1e-6 },
  float64 = { rtol = 1e-12, atol = 1e-14 },
}
local EXACT = { rtol = 0, atol = 0 }

---@param operation string
---@param dtype lt.Dtype
---@param options any
---@return number rtol, number atol
return function(operation, dtype, options)
  options = check.options(operation, options, { rtol = "number", atol = "number" })
  local defaults = DEFAULTS[dtype] or EXACT
  return options.rtol or defaults.rtol, options.atol or defaults.atol
end
