-- TMA arguments.

local check = require "lunatile.check"
local ffi = require "ffi"

---@class lunatile
local lt = require "lunatile.public"

---@class lt.TensorMap
---@field tensor lt.Tensor
---@field options? table
---@field fields ffi.cdata*
local TensorMap = {}

function TensorMap:__tostring()
  return "a tensor map of " .. table.concat(self.tensor.shape, " x ")
end

local OPTIONS = { tile = "table", swizzle = true }
local SWIZZLES = { none = 16, [0] = 16, [32] = 32, [64] = 64, [128] = 128 }

local function is_side(value)
  return type(value) == "number" and value >= 1 and value < 2 ^ 16 and value % 1 == 0
end

---A tensor as a TMA argument. The kernel's parameter decides the tile, and options must agree.
---@param x lt.Tensor
---@param options? {tile?: integer[], swizzle?: 0|32|64|128|"none"}
---@return lt.TensorMap
function lt.tensor_map(x, options)
  check.tensor("lt.tensor_map", "x", x)
  options = check.options("lt.tensor_map", options, OPTIONS)
  local tile, swizzle = options.tile or { 0, 0 }, options.swizzle
  if options.tile and not (#tile == 2 and is_side(tile[1]) and is_side(tile[2])) then
    check.refuse("lt.tensor_map", "tile", "{rows, columns}", tile)
  elseif swizzle ~= nil and not SWIZZLES[swizzle] then
    check.refuse("lt.tensor_map", "swizzle", "'none', 32, 64 or 128", swizzle)
  end
  local fields = ffi.new("lt_tensor_map", x, tile[1], tile[2], SWIZZLES[swizzle] or 0)
  return setmetatable({ tensor = x, options = options, fields = fields }, TensorMap)
end

return { class = TensorMap }
