-- Turns users' Lua values into C ones, or raises. LuaJIT's own conversions wrap and truncate.

local core = require "lunatile.core"
local ffi = require "ffi"

local C, raise = core.C, core.raise
local Tensor, Shape = ffi.typeof "lt_tensor", ffi.typeof "lt_shape"
local Int64, Uint64 = ffi.typeof "int64_t", ffi.typeof "uint64_t"

local check = {}

---@alias lt.FloatDtype "float16"|"bfloat16"|"float32"|"float64"
---@alias lt.Dtype "bool"|"int8"|"uint8"|"int16"|"int32"|"int64"|lt.FloatDtype
---@alias lt.Shape integer[]|integer
---@alias lt.Number number|boolean|ffi.cdata*

---@type table<integer, lt.Dtype>
check.dtype_names = {}
local dtype_codes = {}
for code = 0, C.LT_DTYPE_COUNT - 1 do
  local name = ffi.string(C.lt_dtype_name(code))
  check.dtype_names[code], dtype_codes[name] = name, code
end

---Passed to a kernel as a null pointer.
check.null = setmetatable({}, {
  __tostring = function()
    return "lt.null"
  end,
})

---@param value any
---@return boolean
function check.is_tensor(value)
  return ffi.istype(Tensor, value)
end

---@param value any
---@return string
function check.describe(value)
  if check.is_tensor(value) then
    return "a tensor"
  elseif type(value) == "string" then
    return ("'%s'"):format(value:sub(1, 40))
  elseif type(value) == "table" or type(value) == "function" then
    return value == check.null and "lt.null" or "a " .. type(value)
  end
  return tostring(value)
end

---@param operation string
---@param what string
---@param expected string
---@param value any
function check.refuse(operation, what, expected, value)
  raise(operation, "%s: expected %s, got %s", what, expected, check.describe(value))
end

local function edit_distance(a, b)
  local above = {}
  for j = 0, #b do
    above[j] = j
  end
  for i = 1, #a do
    local row = { [0] = i }
    for j = 1, #b do
      local change = a:byte(i) == b:byte(j) and 0 or 1
      row[j] = math.min(above[j] + 1, row[j - 1] + 1, above[j - 1] + change)
    end
    above = row
  end
  return above[#b]
end

---Raises for a name that is not a key of `known`, and suggests the nearest that is.
---@param operation string
---@param kind string
---@param name any
---@param known table<string, any>
function check.refuse_name(operation, kind, name, known)
  local names = {}
  for candidate in pairs(known) do
    names[#names + 1] = candidate
  end
  table.sort(names)
  local given, nearest = tostring(name):sub(1, 40), names[1]
  for _, candidate in ipairs(names) do
    if edit_distance(given, candidate) < edit_distance(given, nearest) then
      nearest = candidate
    end
  end
  local message = "unknown %s %s; did you mean '%s'? (%s)"
  raise(operation, message, kind, check.describe(name), nearest, table.concat(names, ", "))
end

---@param operation string
---@param kind string
---@param name any
---@param known table<string, any>
---@return any
function check.choice(operation, kind, name, known)
  local chosen = known[name]
  if chosen == nil then
    check.refuse_name(operation, kind, name, known)
  end
  return chosen
end

local no_options = {}

---@param operation string
---@param options any
---@param known table<string, string|true> each option's Lua type, or true if the caller checks it
---@return table
function check.options(operation, options, known)
  if options == nil then
    return no_options
  elseif type(options) ~= "table" then
    check.refuse(operation, "options", "a table", options)
  end
  for name, value in pairs(options) do
    if type(name) ~= "string" then
      raise(operation, "expected every entry of the table to have a name, as in {name = value}")
    end
    local wanted = check.choice(operation, "option", name, known)
    if wanted ~= true and type(value) ~= wanted then
      check.refuse(operation, name, "a " .. wanted, value)
    end
  end
  return options
end

---@param operation string
---@param what string
---@param value any
---@param wanted type
function check.type(operation, what, value, wanted)
  if type(value) ~= wanted then
    check.refuse(operation, what, "a " .. wanted, value)
  elseif wanted == "string" and value:find("\0", 1, true) then
    raise(operation, "%s: holds a NUL byte", what)
  end
  return value
end

---@param operation string
---@param what string
---@param value any
---@return lt.Tensor
function check.tensor(operation, what, value)
  if not ffi.istype(Tensor, value) then
    check.refuse(operation, what, "a tensor", value)
  end
  return value
end

---@param operation string
---@param what string
---@param value any
---@return lt.Tensor?
function check.optional_tensor(operation, what, value)
  return type(value) ~= "nil" and check.tensor(operation, what, value) or nil
end

---@param operation string
---@param what string
---@param value any
---@return integer
function check.integer(operation, what, value)
  if type(value) == "number" then
    if value == math.floor(value) and value >= -2 ^ 63 and value < 2 ^ 63 then
      return value
    end
  elseif ffi.istype(Int64, value) or (ffi.istype(Uint64, value) and value < 2 ^ 63) then
    return value
  end
  check.refuse(operation, what, "an integer", value)
  return 0
end

---A positive int32, or 0 for nil.
---@param operation string
---@param what string
---@param value any
---@return integer
function check.optional_count(operation, what, value)
  if value ~= nil and (check.integer(operation, what, value) < 1 or value >= 2 ^ 31) then
    check.refuse(operation, what, "a positive count", value)
  end
  return value or 0
end

---@param operation string
---@param value any
---@return ffi.cdata*
function check.seed(operation, value)
  local bits = ffi.istype(Uint64, value) and value or Int64(check.integer(operation, "seed", value))
  return ffi.cast(Uint64, bits)
end

---@param operation string
---@param name any
---@param default? lt.Dtype
---@return integer
function check.dtype(operation, name, default)
  if name == nil and default then
    return dtype_codes[default]
  elseif type(name) == "number" then
    check.refuse(operation, "dtype", "a name such as 'float32' (a shape is one list: {2, 3})", name)
  end
  return check.choice(operation, "dtype", name, dtype_codes)
end

---The length of a table that has only the keys 1 to n, or else nil.
---@param list table
---@return integer?
function check.list_length(list)
  local count = 0
  for _ in pairs(list) do
    count = count + 1
    if list[count] == nil then
      return nil
    end
  end
  return count
end

---The keys of a table, which must be strings, in order.
---@param operation string
---@param what string
---@param map any
---@return string[]
function check.names(operation, what, map)
  local names = {}
  for name in pairs(check.type(operation, what, map, "table")) do
    if type(name) ~= "string" then
      raise(operation, "%s: expected every entry to have a name, as in {name = value}", what)
    end
    names[#names + 1] = check.type(operation, what, name, "string")
  end
  table.sort(names)
  return names
end

---@param operation string
---@param what string
---@param list any
---@return any[]
function check.list(operation, what, list)
  if type(list) ~= "table" or not check.list_length(list) then
    check.refuse(operation, what, "a list", list)
  end
  return list
end

---@param operation string
---@param sizes any
---@return ffi.cdata*
function check.shape(operation, sizes)
  sizes = type(sizes) == "number" and { sizes } or sizes
  local rank = type(sizes) == "table" and check.list_length(sizes)
  if not rank then
    check.refuse(operation, "shape", "a list of sizes", sizes)
  elseif rank > C.LT_MAX_RANK then
    raise(operation, "shape: expected at most %d dimensions, got %d", C.LT_MAX_RANK, rank)
  end
  ---@type any
  local shape = Shape(rank)
  for axis = 1, rank do
    shape.size[axis - 1] = check.integer(operation, "shape", sizes[axis])
  end
  return shape
end

---Fills in an lt_value, which borrows a tensor. Returns false for anything but those and numbers.
---@param slot any
---@param value any
---@return boolean
function check.store_value(slot, value)
  if type(value) == "number" then
    slot.kind, slot.real = C.LT_VALUE_REAL, value
  elseif ffi.istype(Tensor, value) then
    slot.kind, slot.tensor = C.LT_VALUE_TENSOR, value
  elseif type(value) == "boolean" then
    slot.kind, slot.integer = C.LT_VALUE_BOOLEAN, value and 1 or 0
  elseif ffi.istype(Int64, value) then
    slot.kind, slot.integer = C.LT_VALUE_INTEGER, value
  elseif ffi.istype(Uint64, value) then
    slot.kind, slot.natural = C.LT_VALUE_UNSIGNED, value
  else
    return false
  end
  return true
end

---@param operation string
---@param what string
---@param value any
---@return ffi.cdata*
function check.number(operation, what, value)
  local slot = ffi.new "lt_value"
  if check.is_tensor(value) or not check.store_value(slot, value) then
    check.refuse(operation, what, "a number", value)
  end
  return slot
end

return check
