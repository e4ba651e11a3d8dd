-- Other libraries' memory.

local check = require "lunatile.check"
local core = require "lunatile.core"
local ffi = require "ffi"
local tensor = require "lunatile.tensor"

local C = core.C

---@class lunatile
local lt = require "lunatile.public"

---@class lt.WrapOptions
---@field strides? integer[] in elements; row-major by default
---@field owner? any kept from the garbage collector while the memory is in use

-- Each owner is under a flag that C sets. A callback could not be called from compiled Lua.
local owners, watching = {}, false

local function drop_released_owners()
  for released in pairs(owners) do
    if released[0] then
      owners[released] = nil
    end
  end
  watching = next(owners) ~= nil
  if watching then
    -- The finalizer brings the next collection back here.
    ffi.gc(ffi.new "char[1]", drop_released_owners)
  end
end

local function address_of(operation, pointer)
  if type(pointer) == "number" then
    return ffi.cast("void *", ffi.new("int64_t", check.integer(operation, "pointer", pointer)))
  elseif type(pointer) ~= "cdata" and type(pointer) ~= "userdata" or check.is_tensor(pointer) then
    check.refuse(operation, "pointer", "an address", pointer)
  end
  return ffi.cast("void *", pointer)
end

---A tensor over device memory that something else allocated. On the simulator that is host memory.
---@param pointer ffi.cdata*|integer
---@param shape lt.Shape
---@param dtype lt.Dtype
---@param options? lt.WrapOptions
---@return lt.Tensor
function lt.wrap(pointer, shape, dtype, options)
  options = check.options("lt.wrap", options, { strides = "table", owner = true })
  ---@type any, any
  local sizes, strides =
    check.shape("lt.wrap", shape), check.shape("lt.wrap", options.strides or {})
  if options.strides and strides.rank ~= sizes.rank then
    core.raise("lt.wrap", "strides: expected %d of them, got %d", sizes.rank, strides.rank)
  end
  local released, out = ffi.new "bool[1]", tensor.blank()
  local memory = ffi.new("lt_foreign", {
    address = address_of("lt.wrap", pointer),
    strides = options.strides and strides.size,
    released = released,
  })
  core.call("lt.wrap", C.lt_wrap, core.context(), memory, sizes, check.dtype("lt.wrap", dtype), out)
  core.keep_alive(strides)
  owners[released] = { pointer, options.owner }
  if not watching then
    drop_released_owners()
  end
  return out
end

---Takes over a `DLManagedTensor *`, without a copy. Its deleter is called after the last view goes.
---@param managed ffi.cdata*|integer
---@return lt.Tensor
function lt.from_dlpack(managed)
  local address, out = address_of("lt.from_dlpack", managed), tensor.blank()
  core.call("lt.from_dlpack", C.lt_from_dlpack, core.context(), address, out)
  return out
end

---A `DLManagedTensor *` over the tensor's memory, which lasts until its deleter is called.
---@param x lt.Tensor
---@return ffi.cdata*
function lt.to_dlpack(x)
  local out = ffi.new "struct DLManagedTensor *[1]"
  core.call("lt.to_dlpack", C.lt_to_dlpack, check.tensor("lt.to_dlpack", "x", x), out)
  return out[0]
end
