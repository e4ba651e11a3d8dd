-- New tensors.

local check = require "lunatile.check"
local core = require "lunatile.core"
local ffi = require "ffi"
local host = require "lunatile.host"
local tensor = require "lunatile.tensor"

local C = core.C

local create = {}

---@param values any nested lists of numbers, or one number
---@param dtype? lt.Dtype
---@return lt.Tensor
function create.tensor(values, dtype)
  local code, out = check.dtype("lt.tensor", dtype, "float32"), tensor.blank()
  local shape, leaves = host.flatten("lt.tensor", values)
  core.call("lt.tensor", C.lt_from_values, core.context(), shape, leaves, code, out)
  return out
end

---@param shape lt.Shape
---@param dtype? lt.Dtype
---@return lt.Tensor
function create.empty(shape, dtype)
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

---@param shape lt.Shape
---@param value lt.Number
---@param dtype? lt.Dtype
---@return lt.Tensor
function create.full(shape, value, dtype)
  return filled("lt.full", shape, value, dtype)
end

---@param shape lt.Shape
---@param dtype? lt.Dtype
---@return lt.Tensor
function create.zeros(shape, dtype)
  return filled("lt.zeros", shape, 0, dtype)
end

---@param shape lt.Shape
---@param dtype? lt.Dtype
---@return lt.Tensor
function create.ones(shape, dtype)
  return filled("lt.ones", shape, 1, dtype)
end

---@param count integer
---@param dtype? lt.Dtype
---@return lt.Tensor
function create.arange(count, dtype)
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
---@return fun(shape: lt.Shape, dtype?: lt.Dtype, options?: {seed: integer}): lt.Tensor
local function random_reals(operation, call)
  return function(shape, dtype, options)
    local sizes, code, seed = random_arguments(operation, shape, dtype, options, "float32")
    local out = tensor.blank()
    core.call(operation, call, core.context(), sizes, code, seed, out)
    return out
  end
end

create.rand = random_reals("lt.rand", C.lt_rand)
create.randn = random_reals("lt.randn", C.lt_randn)

---@param low integer
---@param high integer never drawn
---@param shape lt.Shape
---@param dtype? lt.Dtype
---@param options? {seed: integer}
---@return lt.Tensor
function create.randint(low, high, shape, dtype, options)
  low, high = check.integer("lt.randint", "low", low), check.integer("lt.randint", "high", high)
  local sizes, code, seed = random_arguments("lt.randint", shape, dtype, options, "int64")
  local out = tensor.blank()
  core.call("lt.randint", C.lt_randint, core.context(), low, high, sizes, code, seed, out)
  return out
end

---@param seed integer
function create.seed(seed)
  C.lt_seed(core.context(), check.seed("lt.seed", seed))
end

return create
