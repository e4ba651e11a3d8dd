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

local OPTIONS, MOST = { dtype = true, out = true }, core.C.LT_MAX_OPERANDS

-- One call is prepared at a time.
---@type any, any, any, any
local args, values, name_list, dtype =
  ffi.new "lt_map_args",
  ffi.new("lt_value[?]", MOST),
  ffi.new("const char *[?]", MOST),
  ffi.new "lt_dtype[1]"
args.names, args.operands = name_list, values

---Computes a C expression for each element, in one kernel: `lt.map("a * x + 1", {a = 2, x = x})`.
---@param expression string
---@param operands table<string, lt.Tensor|lt.Number> by their names in the expression
---@param options? lt.MapOptions
---@return lt.Tensor
function lt.map(expression, operands, options)
  args.expression = check.type("lt.map", "expression", expression, "string")
  options = check.options("lt.map", options, OPTIONS)
  local names = check.names("lt.map", "operands", operands)
  for i = 1, math.min(#names, MOST) do -- the library refuses more
    name_list[i - 1] = names[i]
    if not check.store_value(values[i - 1], operands[names[i]]) then
      check.refuse("lt.map", names[i], "a tensor or a number", operands[names[i]])
    end
  end
  dtype[0] = check.dtype("lt.map", options.dtype, "float32")
  local out, result = check.optional_tensor("lt.map", "out", options.out), tensor.blank()
  args.count, args.dtype, args.out = #names, options.dtype ~= nil and dtype or nil, out
  core.call("lt.map", core.C.lt_map, args, result)
  core.keep_alive(expression, operands, names, values, name_list)
  return out or result
end
