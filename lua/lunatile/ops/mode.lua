-- Masked mode.

local check = require "lunatile.check"
local core = require "lunatile.core"
local tensor = require "lunatile.tensor"

local C = core.C

local OPTIONS = { mask = true, dim = true }

local function arguments(operation, x, options)
  check.tensor(operation, "x", x)
  options = check.options(operation, options, OPTIONS)
  return x,
    check.optional_tensor(operation, "mask", options.mask),
    options.dim == nil and -1 or check.integer(operation, "dim", options.dim)
end

---@param operation string
---@param call function
---@return fun(x: lt.Tensor, options?: {mask?: lt.Tensor, dim?: integer}): lt.Tensor, lt.Tensor
local function through(operation, call)
  return function(x, options)
    local input, mask, dim = arguments(operation, x, options)
    local values, counts = tensor.blank(), tensor.blank()
    core.call(operation, call, input, mask, dim, values, counts)
    return values, counts
  end
end

return {
  run = through("lt.mode", C.lt_mode),
  reference = through("lt.reference.mode", C.lt_mode_reference),
  explain = function(plan, x, options)
    local input, mask, dim = arguments("lt.explain", x, options)
    return C.lt_mode_explain(input, mask, dim, plan)
  end,
}
