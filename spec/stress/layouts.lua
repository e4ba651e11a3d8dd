-- Puts tensors at random places and strides within larger buffers.

local draw = require "spec.stress.draw"
local helpers = require "spec.support.helpers"
local host = require "lunatile.host"
local lt = require "lunatile"
local values = require "spec.stress.values"

local layouts = {}

local random = math.random
local MARGIN, GUARD = 256, 91
-- Elements that make a multiple of 16 bytes in every dtype.
local VECTOR = 16

local function in_order(rank)
  return helpers.list(rank, tonumber)
end

local function turned(rank)
  local order = in_order(rank)
  table.insert(order, math.max(rank - 1, 1), table.remove(order))
  return order
end

local function aligned_pitch(length)
  return (math.ceil(length / VECTOR) + random(0, 1)) * VECTOR
end

local function odd_shift()
  return 2 * random(0, 7) + 1
end

local function any_pitch(length)
  return length + draw.among { 0, 0, 1, 2, 7 }
end

-- `order` lists the dimensions from the slowest. All but the last kind settle the alignment, and so
-- the variants that a call needs.
local KINDS = {
  dense = { order = in_order },
  padded = { order = in_order, pitch = aligned_pitch },
  shifted = { order = in_order, pitch = any_pitch, shift = odd_shift },
  turned = { order = turned, pitch = aligned_pitch },
  stepped = { order = in_order, steps = { 2, 3 }, shift = odd_shift },
  scattered = {
    order = function(rank)
      return draw.shuffled(in_order(rank))
    end,
    pitch = any_pitch,
    steps = { 1, 1, 2 },
    shift = function()
      return random(0, VECTOR - 1)
    end,
  },
}
local NAMES = { "dense", "dense", "padded", "shifted", "turned", "scattered", "scattered" }

-- Gives a view, its buffer, and its first element's index in that.
local function view_among(filler, shape, dtype, name)
  local kind = KINDS[name or draw.among(NAMES)]
  local order, step = kind.order(#shape), kind.steps and draw.among(kind.steps) or 1
  local stored = helpers.list(#shape, function(i)
    return shape[order[i]]
  end)
  local length = stored[#stored]
  stored[#stored], stored[#stored + 1] = kind.pitch and kind.pitch(length) or length, step
  local first, span = MARGIN + (kind.shift and kind.shift() or 0), values.count(stored)
  local buffer = lt.full({ first + span + MARGIN }, filler, dtype)
  local view = buffer:narrow(1, first + 1, span):view(stored):select(-1, 1):narrow(-1, 1, length)
  for dim = 1, #shape do
    while order[dim] ~= dim do
      local other = order[dim]
      view, order[dim], order[other] = view:transpose(dim, other), order[other], other
    end
  end
  return view, buffer, first
end

-- A copy of `x` amid NaN, or an extreme integer. Without a kind, it has any.
function layouts.input(x, kind)
  local range = values.RANGES[x.dtype]
  return view_among(range and draw.among(range) or 0 / 0, x.shape, x.dtype, kind):copy(x)
end

-- A tensor to write to, and a function that raises if anything around it was written.
function layouts.output(shape, dtype, kind)
  local guard = dtype == "bool" and 1 or GUARD
  local view, buffer, first = view_among(guard, shape, dtype, kind)
  return view,
    function()
      local elements, inside = host.read("guards", buffer), values.offsets(shape, view.strides)
      for i = 0, view:numel() - 1 do
        elements[first + inside[i]] = guard
      end
      for i = 0, buffer:numel() - 1 do
        if elements[i] ~= guard then
          error(("a guard was overwritten, at offset %d from the output"):format(i - first))
        end
      end
    end
end

return layouts
