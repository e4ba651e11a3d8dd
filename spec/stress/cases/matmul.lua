-- lt.matmul, against its reference: exactly on small integers, and by RMS error on real numbers.

local draw = require "spec.stress.draw"
local host = require "lunatile.host"
local layouts = require "spec.stress.layouts"
local lt = require "lunatile"
local testing = require "lunatile.testing"
local values = require "spec.stress.values"

local random = math.random

-- The dtypes of the operands and the result, then the layouts of a, b and out. `rms` is the limit
-- on real numbers. `hopper` has options that other targets refuse.
-- stylua: ignore
local MENU = {
  { "bfloat16", "bfloat16", "padded", "padded", "padded", rms = 8e-3 },
  { "float16", "float16", "shifted", "turned", "shifted", rms = 1e-3,
    hopper = { method = "wgmma" } },
  { "bfloat16", "float32", "turned", "padded", "turned", beta = true, bias = "float32",
    activation = "relu", hopper = { tile = { 128, 256 }, cluster = { 2, 1 } } },
  { "float16", "bfloat16", "padded", "shifted", "stepped", bias = "float16", activation = "gelu",
    hopper = { tile = { 64, 96 }, cluster = { 1, 2 } } },
  { "float32", "float32", "shifted", "padded", "padded", rms = 3e-7,
    hopper = { method = "wgmma" } },
  { "float32", "float32", "padded", "turned", "shifted", precision = "tf32", rms = 1e-3,
    hopper = { tile = { 128, 64 } } },
  { "float32", "float16", "stepped", "shifted", "shifted", beta = true, activation = "silu" },
  { "float16", "float32", "turned", "turned", "padded", beta = true,
    hopper = { method = "portable" } },
  { "float32", "float32", "turned", "shifted", "shifted", rms = 3e-7 },
  { "bfloat16", "bfloat16", "shifted", "shifted", "turned", bias = "bfloat16" },
  { "float32", "bfloat16", "turned", "turned", "padded", rms = 8e-3,
    hopper = { method = "wgmma" } },
}
-- On fewer results, an RMS error is a matter of luck.
local SIDE_FOR_RMS = 24

local function integer()
  return random(-3, 3)
end

local function spoiled()
  return draw.chance(0.001) and draw.among { math.huge, -math.huge, 0 / 0 } or integer()
end

local function sizes_for(large)
  local sizes = draw.shape(4, large and 2e7 or 40000)
  table.sort(sizes)
  local batch = draw.chance(0.3) and table.remove(sizes, 1) or nil
  sizes = draw.shuffled(batch and sizes or { sizes[1] * sizes[2], sizes[3], sizes[4] })
  -- The host makes each element, which costs far more than the reference's products.
  for _, pair in ipairs { { 1, 2 }, { 1, 3 }, { 2, 3 } } do
    local i, j = unpack(pair)
    local longer = sizes[i] > sizes[j] and i or j
    local most = (large and 1e5 or 3000) / math.max((batch or 1) * sizes[i + j - longer], 1)
    sizes[longer] = math.min(sizes[longer], math.ceil(most))
  end
  return batch, unpack(sizes)
end

return function(large)
  local entry, batch, m, n, k = draw.among(MENU), sizes_for(large)
  local function shape_of(rows, columns, shared)
    return batch and not shared and { batch, rows, columns } or { rows, columns }
  end
  local real = entry.rms and math.min(m, n) >= SIDE_FOR_RMS and draw.chance(0.6)
  local data = draw.among(real and { draw.normal, random } or { integer, integer, spoiled })
  local function matrix(shape, kind)
    local dense = values.tensor(shape, entry[1], function()
      return data()
    end)
    return layouts.input(dense, kind)
  end
  local a, b = matrix(shape_of(m, k), entry[3]), matrix(shape_of(k, n, draw.chance(0.3)), entry[4])
  local out, check_guards = layouts.output(shape_of(m, n), entry[2], entry[5])
  local options = {
    out = out,
    alpha = draw.among { 1, 0.25, -2 },
    beta = entry.beta and draw.among { 1, -0.5 },
    bias = entry.bias and layouts.input(values.tensor({ n }, entry.bias, integer), "shifted"),
    activation = entry.activation,
    precision = entry.precision,
    splits = draw.chance(0.2) and random(9) or nil,
  }
  for name, value in pairs(lt.device().capability == 90 and entry.hopper or {}) do
    options[name] = value
  end
  if entry.beta then
    out:copy((values.tensor(out.shape, out.dtype, integer)))
  end
  local want = lt.reference.matmul(a, b, options)
  return {
    about = { a, b, options },
    call = function()
      return { lt.matmul(a, b, options) }
    end,
    check = function()
      check_guards()
      if real then
        return assert(testing.rms_close(out, want, entry.rms))
      end
      local elements, smooth = host.read("matmul", want), (entry.activation or "relu") ~= "relu"
      values.expect(out, want.shape, entry[2], function(i)
        return elements[i]
      end, not smooth and values.EXACT or nil)
    end,
  }
end
