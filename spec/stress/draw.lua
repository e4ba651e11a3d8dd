-- Random choices, sizes and data, from math.random.

local draw = {}

local random = math.random

function draw.among(list)
  return list[random(#list)]
end

function draw.chance(probability)
  return random() < probability
end

-- From 1 to `most`, of any magnitude, and often at or beside a power of two.
function draw.size(most)
  local size = math.floor((most + 1) ^ random())
  if draw.chance(0.3) then
    size = 2 ^ math.floor(math.log(size, 2) + 0.5) + random(-1, 1)
  end
  return math.max(1, math.min(size, math.floor(most)))
end

function draw.shuffled(list)
  for i = #list, 2, -1 do
    local other = random(i)
    list[i], list[other] = list[other], list[i]
  end
  return list
end

-- Of at most `most` elements, and seldom of none.
function draw.shape(rank, most)
  local shape, left = {}, math.max(draw.size(most), draw.size(most), draw.size(most))
  for dim = 1, rank do
    shape[dim] = dim == rank and math.floor(left) or draw.size(left)
    left = left / shape[dim]
  end
  shape[1] = draw.chance(0.02) and 0 or shape[1]
  return draw.shuffled(shape)
end

-- A shape that broadcasts to this one.
function draw.broadcast(shape)
  local smaller = {}
  for dim = random(#shape), #shape do
    smaller[#smaller + 1] = draw.chance(0.4) and 1 or shape[dim]
  end
  return smaller
end

function draw.normal()
  return math.sqrt(-2 * math.log(1 - random())) * math.cos(2 * math.pi * random())
end

local SPECIAL = { math.huge, -math.huge, 0 / 0, 0, -0.0 }

-- Each gives the element at an index from 0, given a number that is fixed for the tensor.
local SKEWS = {
  function()
    return draw.normal()
  end,
  function(_, spread)
    return draw.normal() * 2 ^ (40 * spread * (2 * random() - 1))
  end,
  function(_, spread)
    return math.floor((2 * random() - 1) * 2 ^ (35 * spread))
  end,
  function(_, spread) -- a few values are most of the elements
    return math.floor((1 - random()) ^ (-0.3 - 3 * spread))
  end,
  function(_, spread)
    return random() < spread / 50 and 20 * draw.normal() or 3
  end,
  function(index, spread)
    return math.floor(index * (spread - 0.5))
  end,
  function(_, spread)
    return random() < spread ^ 6 and draw.among(SPECIAL) or 4 * draw.normal()
  end,
}

-- A function from an index to an element, of one of the kinds above.
function draw.data()
  local skew, spread = draw.among(SKEWS), random()
  return function(index)
    return skew(index, spread)
  end
end

return draw
