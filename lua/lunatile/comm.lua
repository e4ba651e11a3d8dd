-- Groups of ranks.

local check = require "lunatile.check"
local core = require "lunatile.core"
local ffi = require "ffi"

local C = core.C

---@class lunatile
local lt = require "lunatile.public"

---@class lt.Group
---@field rank integer from 0, within this group
---@field size integer
---@field package handle ffi.cdata*
local Group = {}
Group.__index = Group

function Group:__tostring()
  return ("rank %d of %d"):format(self.rank, self.size)
end

local function make_group(operation, create, first, second)
  local out = ffi.new "lt_group *[1]"
  core.check(operation, create(first, second, out))
  local handle = out[0]
  return setmetatable(
    { handle = handle, rank = C.lt_group_rank(handle), size = C.lt_group_size(handle) },
    Group
  )
end

local comm = {}

---@param operation string
---@param what string
---@param group any
---@return ffi.cdata*
function comm.handle_of(operation, what, group)
  if getmetatable(group) ~= Group then
    check.refuse(operation, what, "a group from lt.comm", group)
  end
  return group.handle
end

local function int32(operation, what, value)
  if math.abs(tonumber(check.integer(operation, what, value)) or 0) >= 2 ^ 31 then
    check.refuse(operation, what, "a rank or a count of them", value)
  end
  return value
end

---The job that mpirun or srun started; alone, a group of one. Every rank calls it.
---@param options? {timeout?: number} seconds
---@return lt.Group
function lt.comm.world(options)
  local timeout = check.options("lt.comm.world", options, { timeout = "number" }).timeout
  if timeout == 0 then
    check.refuse("lt.comm.world", "timeout", "a positive number of seconds", timeout)
  end
  return make_group("lt.comm.world", C.lt_world, core.context(), timeout or 0)
end

---This rank's group of `size` consecutive ranks. Every rank calls it.
---@param size integer
---@return lt.Group
function Group:tensor_parallel(size)
  local handle = comm.handle_of("tensor_parallel", "self", self)
  return make_group(
    "tensor_parallel",
    C.lt_tensor_parallel,
    handle,
    int32("tensor_parallel", "size", size)
  )
end

---In place, as one collective on the current stream.
---@param tensors lt.Tensor|lt.Tensor[]
---@param root? integer a rank of this group; 0 by default
function Group:broadcast(tensors, root)
  local handle = comm.handle_of("broadcast", "self", self)
  local list = check.is_tensor(tensors) and { tensors } or tensors
  local count = type(list) == "table" and check.list_length(list)
  if not count then
    check.refuse("broadcast", "tensors", "a tensor or a list of them", tensors)
  end
  local pointers = ffi.new("const lt_tensor *[?]", count + 1)
  for i = 1, count do
    pointers[i - 1] = check.tensor("broadcast", "tensor " .. i, list[i])
  end
  core.call(
    "broadcast",
    C.lt_broadcast,
    handle,
    pointers,
    count,
    int32("broadcast", "root", root or 0)
  )
  core.keep_alive(list)
end

return comm
