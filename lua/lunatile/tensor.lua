-- Tensors.

local check = require "lunatile.check"
local core = require "lunatile.core"
local ffi = require "ffi"
local host = require "lunatile.host"

local C, integer = core.C, check.integer

---@class lunatile
local lt = require "lunatile.public"

---@alias lt.Unary fun(x: lt.Tensor): lt.Tensor
---@alias lt.Binary fun(x: lt.Tensor, y: lt.Tensor|lt.Number): lt.Tensor
---@alias lt.Reduction fun(x: lt.Tensor, dim?: integer): lt.Tensor
---@alias lt.Reshaping fun(x: lt.Tensor, shape: lt.Shape): lt.Tensor
---@alias lt.Casting fun(x: lt.Tensor, dtype: lt.Dtype): lt.Tensor

---Elements on the device. The operators `+ - * / ^` broadcast, and take numbers too.
---@class lt.Tensor
---@field shape integer[]
---@field strides integer[] in elements
---@field dtype lt.Dtype
---@field data ffi.cdata* the device address
---@field view lt.Reshaping a view, or an error if the strides forbid it; one size may be -1
---@field reshape lt.Reshaping a view where possible, else a copy
---@field expand lt.Reshaping a broadcast view, which cannot be written
---@field to lt.Casting a cast, or x itself if it has that dtype
---@field bitcast lt.Casting a view as another dtype of the same size
---@field contiguous lt.Unary a view if x is row-major, else a copy that is
---@field clone lt.Unary a contiguous copy
---@field neg lt.Unary -x
---@field abs lt.Unary the magnitude
---@field exp lt.Unary e to the power of x
---@field log lt.Unary the natural logarithm
---@field sqrt lt.Unary the square root
---@field sigmoid lt.Unary 1 / (1 + exp(-x))
---@field tanh lt.Unary the hyperbolic tangent
---@field add lt.Binary x + y
---@field sub lt.Binary x - y
---@field mul lt.Binary x * y
---@field div lt.Binary x / y, as floats
---@field pow lt.Binary x ^ y
---@field minimum lt.Binary the smaller of each pair
---@field maximum lt.Binary the larger of each pair
---@field eq lt.Binary where x equals y
---@field ne lt.Binary where x differs from y
---@field lt lt.Binary where x < y
---@field le lt.Binary where x <= y
---@field gt lt.Binary where x > y
---@field ge lt.Binary where x >= y
---@field sum lt.Reduction the sum along `dim`, or of everything
---@field mean lt.Reduction the mean along `dim`, or of everything
---@field max lt.Reduction the largest along `dim`, or of everything
---@field min lt.Reduction the smallest along `dim`, or of everything
---@field argmax lt.Reduction the place of the first largest, from 0
---@field argmin lt.Reduction the place of the first smallest, from 0
---@field [string] any
---@operator add: lt.Tensor
---@operator sub: lt.Tensor
---@operator mul: lt.Tensor
---@operator div: lt.Tensor
---@operator pow: lt.Tensor
---@operator unm: lt.Tensor
local methods = {}

local tensor = {}

-- A tensor is the C struct itself.
---@type fun(): lt.Tensor
local Tensor

local function checked_self(operation, x)
  if not check.is_tensor(x) then
    core.raise(
      operation,
      "expected a tensor, got %s; call it as x:%s()",
      check.describe(x),
      operation
    )
  end
  return x
end

local function unfreed_self(operation, x)
  if C.lt_tensor_is_freed(checked_self(operation, x)) then
    core.raise(operation, "the tensor has been freed")
  end
  return x
end

-- Calls a C function whose last parameter receives the result.
local function derive(operation, call, x, a, b, c)
  local out = Tensor()
  checked_self(operation, x)
  if a == nil then
    core.call(operation, call, x, out)
  elseif b == nil then
    core.call(operation, call, x, a, out)
  elseif c == nil then
    core.call(operation, call, x, a, b, out)
  else
    core.call(operation, call, x, a, b, c, out)
  end
  return out
end

for _, name in ipairs { "view", "reshape", "expand" } do
  methods[name] = function(x, shape)
    return derive(name, C["lt_" .. name], x, check.shape(name, shape))
  end
end

for _, name in ipairs { "to", "bitcast" } do
  methods[name] = function(x, dtype)
    return derive(name, C["lt_" .. name], x, check.dtype(name, dtype))
  end
end

for _, name in ipairs { "contiguous", "clone" } do
  methods[name] = function(x)
    return derive(name, C["lt_" .. name], x)
  end
end

---A view of `length` positions of a dimension.
---@param dim integer
---@param first integer
---@param length integer
---@return lt.Tensor
function methods:narrow(dim, first, length)
  checked_self("narrow", self)
  dim, first = integer("narrow", "dim", dim), integer("narrow", "first", first)
  return derive("narrow", C.lt_narrow, self, dim, first, integer("narrow", "length", length))
end

---A view of one position, without that dimension.
---@param dim integer
---@param position integer
---@return lt.Tensor
function methods:select(dim, position)
  checked_self("select", self)
  dim, position = integer("select", "dim", dim), integer("select", "position", position)
  return derive("select", C.lt_select, self, dim, position)
end

---A view with two dimensions swapped.
---@param dim1 integer
---@param dim2 integer
---@return lt.Tensor
function methods:transpose(dim1, dim2)
  checked_self("transpose", self)
  dim1, dim2 = integer("transpose", "dim1", dim1), integer("transpose", "dim2", dim2)
  return derive("transpose", C.lt_transpose, self, dim1, dim2)
end

---A copy whose address has exactly this alignment.
---@param bytes integer
---@return lt.Tensor
function methods:aligned(bytes)
  return derive("aligned", C.lt_aligned, self, integer("aligned", "bytes", bytes))
end

---Writes `source` into the tensor. It broadcasts and casts, and the two may overlap.
---@param source lt.Tensor
---@return lt.Tensor self
function methods:copy(source)
  local value = ffi.new "lt_value"
  check.store_value(value, check.tensor("copy", "source", source))
  core.call("copy", C.lt_copy, checked_self("copy", self), value)
  core.keep_alive(source)
  return self
end

---Writes a number into every element.
---@param number lt.Number
---@return lt.Tensor self
function methods:fill(number)
  core.call("fill", C.lt_copy, checked_self("fill", self), check.number("fill", "value", number))
  return self
end

---The largest of 1, 2, 4, 8 and 16 bytes that holds at the start of every row.
---@return integer
function methods:alignment()
  return C.lt_alignment(unfreed_self("alignment", self))
end

---The count of elements.
---@return integer
function methods:numel()
  return tonumber(C.lt_numel(checked_self("numel", self))) --[[@as integer]]
end

---Whether the elements lie in row-major order, without gaps.
---@return boolean
function methods:is_contiguous()
  return C.lt_is_contiguous(unfreed_self("is_contiguous", self))
end

---The elements as nested lists.
---@return any
function methods:totable()
  return host.totable(unfreed_self("totable", self))
end

---The only element.
---@return any
function methods:item()
  if unfreed_self("item", self):numel() ~= 1 then
    core.raise("item", "expected one element, got shape %s", host.show_shape(self.shape))
  end
  return host.to_lua(host.read("item", self)[0], self.dtype)
end

---Gives up the memory now. The tensor and its views then raise.
function methods:free()
  C.lt_tensor_free(checked_self("free", self))
end

---@type any
local operands = ffi.new "lt_value[3]"

local function store_operand(operation, index, value)
  if not check.store_value(operands[index - 1], value) then
    check.refuse(operation, "operand " .. index, "a tensor or a number", value)
  end
end

---@param name string
---@param arity integer
---@return fun(a: any, b?: any, c?: any): lt.Tensor
local function operator(name, arity)
  local code = C["LT_" .. name:upper()]
  return function(a, b, c)
    local out = Tensor()
    store_operand(name, 1, a)
    if arity > 1 then
      store_operand(name, 2, b)
    end
    if arity > 2 then
      store_operand(name, 3, c)
    end
    core.call(name, C.lt_apply, code, operands, out)
    core.keep_alive(a, b, c)
    return out
  end
end

for name in ("neg abs exp log sqrt sigmoid tanh"):gmatch "%S+" do
  methods[name] = operator(name, 1)
end
for name in ("add sub mul div pow minimum maximum eq ne lt le gt ge"):gmatch "%S+" do
  methods[name] = operator(name, 2)
end

---`x` where the condition is not 0, and `y` elsewhere.
---@type fun(condition: lt.Tensor, x: lt.Tensor|lt.Number, y: lt.Tensor|lt.Number): lt.Tensor
lt.where = operator("where", 3)

---Whether the value is a tensor.
---@type fun(value: any): boolean
lt.is_tensor = check.is_tensor

for name in ("sum mean max min argmax argmin"):gmatch "%S+" do
  local code = C["LT_" .. name:upper()]
  methods[name] = function(x, dim)
    local out = Tensor()
    if dim == C.LT_ALL_DIMS then
      core.raise(name, "dim: there is no dimension 0 (they count from 1, or from -1 at the end)")
    end
    dim = dim == nil and C.LT_ALL_DIMS or integer(name, "dim", dim)
    core.call(name, C.lt_reduce, code, checked_self(name, x), dim, out)
    return out
  end
end

local function list_of(numbers, rank)
  local list = {}
  for axis = 1, rank do
    list[axis] = tonumber(numbers[axis - 1])
  end
  return list
end

local function look_up(x, key)
  local method = methods[key]
  if method then
    return method
  elseif key == "shape" then
    return list_of(x.dims.size, x.dims.rank)
  elseif key == "strides" then
    return list_of(x.stride, x.dims.rank)
  elseif key == "dtype" then
    return check.dtype_names[tonumber(x.type)]
  elseif type(key) == "number" then
    core.raise("tensor", "use x:select(1, %s) to index a tensor", key)
  end
  check.refuse_name("tensor", "method", key, methods)
end

local function refuse_ordering()
  core.raise("tensor", "Lua's < and > give one boolean; use x:lt(y) or x:gt(y)")
end

Tensor = ffi.metatype("lt_tensor", {
  __index = look_up,
  __gc = C.lt_tensor_release,
  __tostring = host.show,
  __unm = methods.neg,
  __add = methods.add,
  __sub = methods.sub,
  __mul = methods.mul,
  __div = methods.div,
  __pow = methods.pow,
  __lt = refuse_ordering,
  __le = refuse_ordering,
}) --[[@as any]]

---An empty struct for a C function to fill in.
tensor.blank = Tensor
tensor.methods = methods

local TENSOR_BYTES = ffi.sizeof "lt_tensor" --[[@as integer]]

---Takes over the tensor in a field of a C struct, if there is one.
---@param field any
---@return lt.Tensor?
function tensor.take(field)
  if field.storage == nil then
    return nil
  end
  local moved = Tensor()
  ffi.copy(moved, field, TENSOR_BYTES)
  return moved
end

return tensor
