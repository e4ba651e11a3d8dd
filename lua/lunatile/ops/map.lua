-- Fused expressions.

local check = require "lunatile.check"
local core = require "lunatile.core"
local ffi = require "ffi"
local tensor = require "lunatile.tensor"

---@class lunatile
local lt = require "lunatile.public"

---@class lt.MapOptions
---@field dtype? lt.Dtype of the result; by default that of `out`, or the operands'
---@field out? lt.Tensor where the result goes, which may be an operand

---Computes a C expression for each element, in one kernel: `lt.map("a * x + 1", {a = 2, x = x})`.
---@param expression string
---@param operands table<string, lt.Tensor|lt.Number> by their names in the expression
---@param options? lt.MapOptions
---@return lt.Tensor
function lt.map(expression, operands, options)
  check.type("lt.map", "expression", expression, "string")
  options = check.options("lt.map", options, { dtype = true, out = true })
  local names = check.names("lt.map", "operands", operands)
  ---@type any
  local values = ffi.new("lt_value[?]", #names + 1)
  for i, name in ipairs(names) do
    if not check.store_value(values[i - 1], operands[name]) then
      check.refuse("lt.map", name, "a tensor or a number", operands[name])
    end
  end
  local name_list = ffi.new("const char *[?]", #names + 1, names)
  local dtype = options.dtype ~= nil
    and ffi.new("lt_dtype[1]", check.dtype("lt.map", options.dtype))
  local out, result = check.optional_tensor("lt.map", "out", options.out), tensor.blank()
  local args = ffi.new("lt_map_args", expression, name_list, values, #names, dtype or nil, out)
  core.call("lt.map", core.C.lt_map, args, result)
  core.keep_alive(expression, operands, names, values, name_list, dtype)
  return out or result
end
