-- Copies of a kernel's arguments, with the same strides, alignments and overlaps.

local check = require "lunatile.check"
local core = require "lunatile.core"
local ffi = require "ffi"
local lt = require "lunatile.public"
local tensor_map = require "lunatile.tensor_map"

local KEPT_ALIGNMENT = 256

local rehearsal = {}

---The tensor that an argument is or maps.
---@param argument any
---@return lt.Tensor?
function rehearsal.tensor_of(argument)
  if check.is_tensor(argument) then
    return argument
  end
  return getmetatable(argument) == tensor_map.class and argument.tensor or nil
end

local function address_of(x)
  return tonumber(ffi.cast("intptr_t", x.data))
end

local function end_of(x)
  local last, strides = 0, x.strides
  for dim, size in ipairs(x.shape) do
    last = last + (size - 1) * strides[dim]
  end
  return address_of(x) + (last + 1) * core.C.lt_dtype_size(x.type)
end

-- Ranges of addresses, each with the positions of the arguments that lie in it.
local function regions_of(arguments)
  local spans, regions = {}, {}
  for position, argument in ipairs(arguments) do
    local x = rehearsal.tensor_of(argument)
    if x and x:alignment() and x:numel() > 0 then -- alignment raises for a freed tensor
      spans[#spans + 1] = { position, first = address_of(x), last = end_of(x) }
    end
  end
  table.sort(spans, function(a, b)
    return a.first < b.first
  end)
  for _, span in ipairs(spans) do
    local open = regions[#regions]
    if open and span.first < open.last then
      open[#open + 1], open.last = span[1], math.max(open.last, span.last)
    else
      regions[#regions + 1] = span
    end
  end
  return regions
end

---@param arguments any[]
---@return any[] copies, fun() refresh gives the copies the originals' values
function rehearsal.copies(arguments)
  local copies, regions = { unpack(arguments) }, regions_of(arguments)
  for _, region in ipairs(regions) do
    local bytes = region.last - region.first
    local buffer = lt.empty({ bytes + KEPT_ALIGNMENT }, "uint8")
    region.copy = buffer:narrow(1, 1 + (region.first - address_of(buffer)) % KEPT_ALIGNMENT, bytes)
    region.original = lt.wrap(region.first, { bytes }, "uint8", { owner = arguments })
    for _, position in ipairs(region) do
      local argument = arguments[position]
      local x = rehearsal.tensor_of(argument) --[[@as lt.Tensor]]
      local address = address_of(region.copy) + address_of(x) - region.first
      local copy = lt.wrap(address, x.shape, x.dtype, { strides = x.strides, owner = buffer })
      copies[position] = check.is_tensor(argument) and copy or lt.tensor_map(copy, argument.options)
    end
  end
  return copies,
    function()
      for _, region in ipairs(regions) do
        region.copy:copy(region.original)
      end
    end
end

---All about the arguments that may decide which candidate wins.
---@param arguments any[]
---@return table
function rehearsal.outline(arguments)
  local outline = {}
  for position, argument in ipairs(arguments) do
    local x = rehearsal.tensor_of(argument)
    outline[position] = x and { x.dtype, x.shape, x.strides, x:alignment() }
      or type(argument) == "cdata" and ffi.string(
        ffi.new(ffi.typeof("$[1]", argument), { argument }),
        ffi.sizeof(argument)
      )
      or argument
  end
  -- A winner among separate tensors may be wrong in place.
  for _, region in ipairs(regions_of(arguments)) do
    for _, position in ipairs(region) do
      local offset = address_of(rehearsal.tensor_of(arguments[position])) - region.first
      outline[position].overlap = { math.min(unpack(region)), offset }
    end
  end
  return outline
end

return rehearsal
