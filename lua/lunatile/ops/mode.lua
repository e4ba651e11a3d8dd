-- Masked mode.

local check = require "lunatile.check"
local core = require "lunatile.core"
local explain = require "lunatile.explain"
local tensor = require "lunatile.tensor"

local C = core.C

---@class lunatile
local lt = require "lunatile.public"

---@class lt.ModeOptions
---@field mask? lt.Tensor bool or integer, broadcast to x: positions where it is 0 do not count
---@field dim? integer -1 by default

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
---@return function
local function through(operation, call)
  return function(x, options)
    local input, mask, dim = arguments(operation, x, options)
    local values, counts = tensor.blank(), tensor.blank()
    core.call(operation, call, input, mask, dim, values, counts)
    return values, counts
  end
end

---The most frequent value along `dim`, and its int64 count. Ties give the smallest value. All NaNs
---are one value, the largest; -0 is 0. Nothing counted gives value 0 and count 0.
---@type fun(x: lt.Tensor, options?: lt.ModeOptions): lt.Tensor, lt.Tensor
lt.mode = through("lt.mode", C.lt_mode)

---`lt.mode`, by sorting each row on the host.
---@type fun(x: lt.Tensor, options?: lt.ModeOptions): lt.Tensor, lt.Tensor
lt.reference.mode = through("lt.reference.mode", C.lt_mode_reference)

explain.register("mode", lt.mode, function(plan, x, options)
  local input, mask, dim = arguments("lt.explain", x, options)
  return C.lt_mode_explain(input, mask, dim, plan)
end)
