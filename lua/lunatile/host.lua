-- Tensors' elements as Lua values, both ways, and as text.

local check = require "lunatile.check"
local core = require "lunatile.core"
local ffi = require "ffi"

local C = core.C

local host = {}

-- A Lua table holds at most 2^27 elements, and the FFI allocates under 2 GiB.
local MAX_ELEMENTS = 2 ^ 27 - 1

local function check_size(operation, count)
  if count > MAX_ELEMENTS then
    core.raise(operation, "expected fewer than 2^27 elements, got %.0f", count)
  end
end

---All elements in row-major order from 0: doubles for a floating-point tensor, else int64s.
---@param operation string
---@param x lt.Tensor
---@return any
function host.read(operation, x)
  check_size(operation, x:numel())
  local elements = ffi.new(C.lt_dtype_is_float(x.type) and "double[?]" or "int64_t[?]", x:numel())
  core.call(operation, C.lt_read_wide, x, elements)
  return elements
end

---@param element any one of host.read's
---@param dtype lt.Dtype
---@return lt.Number
function host.to_lua(element, dtype)
  if type(element) == "number" then
    -- LuaJIT would take some NaNs' payloads for the tags of other types.
    return element == element and element or 0 / 0
  elseif dtype == "bool" then
    return element ~= 0
  end
  return element >= -2 ^ 53 and element <= 2 ^ 53 and tonumber(element) or element
end

---@param x lt.Tensor
---@return any
function host.totable(x)
  local elements, shape, dtype, next_index = host.read("totable", x), x.shape, x.dtype, 0
  local function build(dim)
    if dim > #shape then
      next_index = next_index + 1
      return host.to_lua(elements[next_index - 1], dtype)
    end
    local list = {}
    for i = 1, shape[dim] do
      list[i] = build(dim + 1)
    end
    return list
  end
  return build(1)
end

---The shape of nested lists, and their leaves as lt_values.
---@param operation string
---@param nested any
---@return ffi.cdata* shape, any values
function host.flatten(operation, nested)
  local sizes, count, level = {}, 1, nested
  while type(level) == "table" and #sizes <= C.LT_MAX_RANK do
    sizes[#sizes + 1], count, level = #level, count * #level, level[1]
  end
  local shape = check.shape(operation, sizes)
  check_size(operation, count)
  local values, filled, path = ffi.new("lt_value[?]", count), 0, {}
  local function refuse(dim, expected, found)
    local place = dim > 1 and ("[%s]"):format(table.concat(path, "][", 1, dim - 1)) or ""
    core.raise(operation, "values%s: expected %s, got %s", place, expected, found)
  end
  local function visit(item, dim)
    if dim > #sizes then
      if check.is_tensor(item) or not check.store_value(values[filled], item) then
        refuse(dim, "a number", check.describe(item))
      end
      filled = filled + 1
      return
    end
    local length = type(item) == "table" and check.list_length(item)
    if length == nil then
      refuse(dim, "a list", "a table with gaps or named keys")
    elseif length ~= sizes[dim] then
      local found = length and ("%d: the rows are ragged"):format(length) or check.describe(item)
      refuse(dim, ("a row of %d"):format(sizes[dim]), found)
    end
    for i = 1, sizes[dim] do
      path[dim] = i
      visit(item[i], dim + 1)
    end
  end
  visit(nested, 1)
  return shape, values
end

---@param sizes integer[]
---@return string
function host.show_shape(sizes)
  local words = {}
  for dim, size in ipairs(sizes) do
    words[dim] = ("%.0f"):format(size)
  end
  return "[" .. table.concat(words, ", ") .. "]"
end

---@param value lt.Number
---@param dtype lt.Dtype
---@return string
function host.show_element(value, dtype)
  if type(value) ~= "number" then
    return (tostring(value):gsub("LL$", ""))
  end
  return (dtype == "float64" and "%.15g" or dtype:find "float" and "%.6g" or "%.0f"):format(value)
end

local MAX_SHOWN, EDGE = 200, 3

-- Only what is shown is read back.
local function show_rows(x, indent, abridged)
  local shape = x.shape
  if #shape == 0 then
    return host.show_element(x:item(), x.dtype)
  end
  local parts, skips = {}, abridged and shape[1] > 2 * EDGE
  for i = 1, skips and 2 * EDGE or shape[1] do
    local position = skips and i > EDGE and shape[1] - 2 * EDGE + i or i
    parts[#parts + 1] = show_rows(x:select(1, position), indent .. " ", abridged)
    parts[#parts + 1] = skips and i == EDGE and "..." or nil
  end
  return "{" .. table.concat(parts, #shape > 1 and ",\n" .. indent or ", ") .. "}"
end

---@param x lt.Tensor
---@return string
function host.show(x)
  local heading = ("%s %s"):format(x.dtype, host.show_shape(x.shape))
  if C.lt_tensor_is_freed(x) then
    return heading .. " (freed)"
  end
  heading = ("%s, alignment %d"):format(heading, x:alignment())
  return heading .. "\n" .. (x:numel() == 0 and "{}" or show_rows(x, " ", x:numel() > MAX_SHOWN))
end

return host
