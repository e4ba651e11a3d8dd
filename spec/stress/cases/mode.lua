-- lt.mode, against its reference.

local draw = require "spec.stress.draw"
local layouts = require "spec.stress.layouts"
local lt = require "lunatile"
local testing = require "lunatile.testing"
local values = require "spec.stress.values"

-- The dtype and the layout of x, and of a mask. With `any_dim`, rows run along any dimension.
local MENU = {
  { "int8", "padded", "bool", "padded" },
  { "uint8", "shifted", "int32", "shifted" },
  { "int8", "scattered", "uint8", "stepped", any_dim = true },
  { "bool", "dense", any_dim = true },
  { "int16", "shifted", "bool", "padded" },
  { "float16", "turned" },
  { "bfloat16", "padded", "int64", "shifted" },
  { "int32", "padded", "bool", "shifted" },
  { "float32", "shifted" },
  { "float32", "stepped", "int16", "stepped", any_dim = true },
  { "int64", "shifted", "int8", "shifted" },
  { "float64", "padded" },
}

return function(large)
  local entry, rank = draw.among(MENU), math.random(3)
  local shape = draw.shape(rank, large and 200000 or 3000)
  if large and draw.chance(0.1) then -- enough short rows to give each a thread
    shape, rank = { math.random(8400, 10000), math.random(2, 20) }, 2
  end
  local dim = entry.any_dim and math.random(rank) or rank
  local x = layouts.input(values.tensor(shape, entry[1], draw.data()), entry[2])
  local options, share = { dim = dim }, draw.among { 0.01, 0.5, 0.9, 1 }
  if entry[3] then
    local rows = dim == rank and draw.chance(0.2) and { shape[rank] } or shape
    local mask = values.tensor(rows, entry[3], function()
      return draw.chance(share) and math.random(-100, 100) * 2 + 1 or 0
    end)
    options.mask = layouts.input(mask, entry[4])
  end
  return {
    about = { x, options },
    call = function()
      return { lt.mode(x, options) }
    end,
    check = function(results)
      for i, want in ipairs { lt.reference.mode(x, options) } do
        assert(testing.allclose(results[i], want, values.EXACT))
      end
    end,
  }
end
