-- Making tensors.

local check = require "lunatile.check"
local core = require "lunatile.core"
local ffi = require "ffi"
local host = require "lunatile.host"
local tensor = require "lunatile.tensor"

local C = core.C

---@class lunatile
local lt = require "lunatile.public"

---A tensor of these values. Ragged rows, or a value that does not fit, are an error.
---@param values any nested lists of numbers, or one number
---@param dtype? lt.Dtype
---@return lt.Tensor
function lt.tensor(values, dtype)
  local code, out = check.dtype("lt.tensor", dtype, "float32"), tensor.blank()
  local shape, leaves = host.flatten("lt.tensor", values)
  core.call("lt.tensor", C.lt_from_values, core.context(), shape, leaves, code, out)
  return out
end

---Uninitialised memory.
---@param shape lt.Shape
---@param dtype? lt.Dtype
---@return lt.Tensor
function lt.empty(shape, dtype)
  local sizes, code = check.shape("lt.empty", shape), check.dtype("lt.empty", dtype, "float32")
  local out = tensor.blank()
  core.call("lt.empty", C.lt_empty, core.context(), sizes, code, out)
  return out
end

local function filled(operation, shape, value, dtype)
  local sizes, number = check.shape(operation, shape), check.number(operation, "value", value)
  local code, out = check.dtype(operation, dtype, "float32"), tensor.blank()
  core.call(operation, C.lt_full, core.context(), sizes, number, code, out)
  return out
end

---A tensor that holds `value` everywhere.
---@param shape lt.Shape
---@param value lt.Number
---@param dtype? lt.Dtype
---@return lt.Tensor
function lt.full(shape, value, dtype)
  return filled("lt.full", shape, value, dtype)
end

---A tensor of zeros.
---@param shape lt.Shape
---@param dtype? lt.Dtype
---@return lt.Tensor
function lt.zeros(shape, dtype)
  return filled("lt.zeros", shape, 0, dtype)
end

---A tensor of ones.
---@param shape lt.Shape
---@param dtype? lt.Dtype
---@return lt.Tensor
function lt.ones(shape, dtype)
  return filled("lt.ones", shape, 1, dtype)
end

---0 to count - 1, by default as int64.
---@param count integer
---@param dtype? lt.Dtype
---@return lt.Tensor
function lt.arange(count, dtype)
  count = check.integer("lt.arange", "count", count)
  local code, out = check.dtype("lt.arange", dtype, "int64"), tensor.blank()
  core.call("lt.arange", C.lt_arange, core.context(), count, code, out)
  return out
end

-- The options may stand in the dtype's place.
local function random_arguments(operation, shape, dtype, options, default_dtype)
  if type(dtype) == "table" and options == nil then
    dtype, options = nil, dtype
  end
  local seed = check.options(operation, options, { seed = true }).seed
  return check.shape(operation, shape),
    check.dtype(operation, dtype, default_dtype),
    seed ~= nil and ffi.new("uint64_t[1]", check.seed(operation, seed)) or nil
end

---@param operation string
---@param call function
---@return function
local function random_reals(operation, call)
  return function(shape, dtype, options)
    local sizes, code, seed = random_arguments(operation, shape, dtype, options, "float32")
    local out = tensor.blank()
    core.call(operation, call, core.context(), sizes, code, seed, out)
    return out
  end
end

---Uniform in [0, 1).
---@type fun(shape: lt.Shape, dtype?: lt.Dtype, options?: {seed: integer}): lt.Tensor
lt.rand = random_reals("lt.rand", C.lt_rand)

---Standard normal.
---@type fun(shape: lt.Shape, dtype?: lt.Dtype, options?: {seed: integer}): lt.Tensor
lt.randn = random_reals("lt.randn", C.lt_randn)

---Uniform integers from `low` up to `high`, by default as int64.
---@param low integer
---@param high integer never drawn
---@param shape lt.Shape
---@param dtype? lt.Dtype
---@param options? {seed: integer}
---@return lt.Tensor
function lt.randint(low, high, shape, dtype, options)
  low, high = check.integer("lt.randint", "low", low), check.integer("lt.randint", "high", high)
  local sizes, code, seed = random_arguments("lt.randint", shape, dtype, options, "int64")
  local out = tensor.blank()
  core.call("lt.randint", C.lt_randint, core.context(), low, high, sizes, code, seed, out)
  return out
end

---Sets the generator behind every call that has no seed of its own.
---@param seed integer
function lt.seed(seed)
  C.lt_seed(core.context(), check.seed("lt.seed", seed))
end
