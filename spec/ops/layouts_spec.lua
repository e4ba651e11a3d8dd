-- Views are laid over flat buffers by hand, so that Lua knows where each element lies, and whatever
-- else is in an output's buffer is a guard.

local ffi = require "ffi"
local helpers = require "spec.support.helpers"
local lt = require "lunatile"
require "lunatile.testing"

local list, random = helpers.list, math.random
local BYTES =
  { int8 = 1, uint8 = 1, int16 = 2, float16 = 2, bfloat16 = 2, int32 = 4, float32 = 4, float64 = 8 }
local GUARD = 32

-- `order` lists the dimensions from the fastest. `pad` is the gap after each, `step` the fastest's
-- stride, and `shift` the elements past an aligned address.
local function view_of(shape, dtype, layout)
  local strides, span = {}, layout.step or 1
  for i = 1, #shape do
    local dim = layout.order and layout.order[i] or #shape + 1 - i
    strides[dim], span = span, span * shape[dim] + (layout.pad or 0)
  end
  local first = GUARD + (layout.shift or 0)
  local values = list(first + span + GUARD, function()
    return random(0, 40)
  end)
  local buffer = lt.tensor(values, dtype)
  local address = ffi.cast("char *", buffer.data) + first * BYTES[dtype]
  local view = { buffer = buffer, values = values, shape = shape, strides = strides, first = first }
  view.tensor = lt.wrap(address, shape, dtype, { strides = strides, owner = buffer })
  return view
end

-- The index in the buffer of each element, when the view is broadcast to `shape`.
local function places_of(view, shape)
  local places = { view.first + 1 }
  for dim, size in ipairs(shape) do
    local own, longer = dim - #shape + #view.shape, {}
    local stride = view.shape[own] == size and view.strides[own] or 0
    for i, place in ipairs(places) do
      for j = 1, size do
        longer[(i - 1) * size + j] = place + (j - 1) * stride
      end
    end
    places = longer
  end
  return places
end

local function elements_of(view, shape)
  local places = places_of(view, shape)
  return list(#places, function(i)
    return view.values[places[i]]
  end)
end

local function expect(x, want, case)
  local got = x:view({ -1 }):totable()
  assert.equal(#want, #got)
  for i = 1, #want do
    if got[i] ~= want[i] then
      local described = require("pl.pretty").write(case, "")
      error(("element %d is %s, not %s, in %s"):format(i, got[i], want[i], described))
    end
  end
end

local function expect_written(out, want, case)
  for i, place in ipairs(places_of(out, out.shape)) do
    out.values[place] = want[i]
  end
  expect(out.buffer, out.values, case)
end

local function pick(...)
  return (select(random(select("#", ...)), ...))
end

local function shuffled(rank)
  local order = {}
  for dim = 1, rank do
    table.insert(order, random(dim), dim)
  end
  return order
end

local function ragged(order)
  return { order = order, pad = pick(0, 1, 3, 16), shift = pick(0, random(15)) }
end

local function check_copy(shape, to, from, target_layout, source_layout)
  local target, source = view_of(shape, to, target_layout), view_of(shape, from, source_layout)
  target.tensor:copy(source.tensor)
  expect_written(target, elements_of(source, shape), { shape, target_layout, source_layout })
end

local function check_map(shape, dtypes, shapes, layouts)
  local out = view_of(shape, dtypes[3], layouts[3])
  local a, b = view_of(shapes[1], dtypes[1], layouts[1]), view_of(shapes[2], dtypes[2], layouts[2])
  lt.map("k * a + b", { a = a.tensor, b = b.tensor, k = 2 }, { out = out.tensor })
  local of_a, of_b = elements_of(a, shape), elements_of(b, shape)
  local want = list(#of_a, function(i)
    return 2 * of_a[i] + of_b[i]
  end)
  expect_written(out, want, { shape, shapes, layouts })
end

local FOLDS = {
  sum = function(row)
    return require("pl.tablex").reduce("+", row)
  end,
  argmax = function(row)
    local best = 1
    for i, value in ipairs(row) do
      best = value > row[best] and i or best
    end
    return best - 1
  end,
  min = function(row)
    return require("pl.tablex").reduce(math.min, row)
  end,
}

local function check_reduction(name, shape, dim, dtype, layout)
  local x, inner = view_of(shape, dtype, layout), 1
  for later = dim + 1, #shape do
    inner = inner * shape[later]
  end
  -- Or the extremes of a long row would all lie in its first few elements.
  for _ = 1, 8 do
    x.values[random(#x.values)] = name == "min" and -random(3) or 40 + random(3)
  end
  x.buffer:copy(lt.tensor(x.values, dtype))
  local elements, length = elements_of(x, shape), shape[dim]
  local want = list(#elements / length, function(row)
    local start = math.floor((row - 1) / inner) * inner * length + (row - 1) % inner + 1
    return FOLDS[name](list(length, function(i)
      return elements[start + (i - 1) * inner]
    end))
  end)
  expect(x.tensor[name](x.tensor, dim), want, { shape, dim, layout })
end

before_each(function()
  math.randomseed(1)
end)

describe("an elementwise kernel", function()
  for _, dtypes in ipairs { { "int8", "int8", "int8" }, { "float16", "float32", "bfloat16" } } do
    local named = table.concat(dtypes, ", ")

    it("writes just its output at any alignment of long rows: " .. named, function()
      for _ = 1, 40 do
        local shape = { pick(1, 3), pick(64, 65, 79, 96, 127, 1031) }
        local other = pick(shape, shape, { shape[2] }, { shape[1], 1 }, {})
        check_map(shape, dtypes, { shape, other }, { ragged(), ragged(), ragged() })
      end
    end)

    it("follows any strides and broadcasts: " .. named, function()
      for _ = 1, 40 do
        local shape = list(random(4), function()
          return pick(1, 2, 5, 17)
        end)
        local other = list(#shape, function(dim)
          return pick(1, shape[dim])
        end)
        local layouts = list(3, function()
          return { order = shuffled(#shape), pad = pick(0, 1), step = pick(1, 2), shift = 1 }
        end)
        check_map(shape, dtypes, { other, shape }, layouts)
      end
    end)
  end

  it("gives each thread several chunks of a large strided operand", function()
    local shape, dtypes = { 3, 90121 }, { "int8", "int8", "int8" }
    check_map(shape, dtypes, { shape, { 3, 1 } }, { { pad = 1 }, { step = 2 }, { shift = 5 } })
  end)

  it("reads a large operand that runs across the output", function()
    local shape, dtypes = { 515, 521 }, { "int8", "int8", "int8" }
    local across = { order = { 1, 2 }, shift = 3 }
    check_map(shape, dtypes, { shape, shape }, { { pad = 1 }, across, { shift = 5 } })
  end)
end)

describe("a transposing copy", function()
  local casts = { { "int8", "int8" }, { "float16", "float64" }, { "float32", "uint8" } }
  for _, cast in ipairs(casts) do
    it(("has ragged sides at any alignment: %s from %s"):format(unpack(cast)), function()
      for _ = 1, 10 do
        local shape = { pick(17, 63, 129, 141), pick(1, 2), pick(17, 63, 65, 127, 131) }
        local target, source = { shift = random(15), pad = pick(0, 2) }, ragged { 1, 3, 2 }
        source.shift = 1
        check_copy(shape, cast[1], cast[2], target, source)
      end
    end)
  end

  it("gives the same with LUNATILE_EXACT_LOADS, as does a sum of shifted tensors", function()
    local code = [[
      local x = lt.arange(33 * 35):to("int16"):view({33, 35}):aligned(2)
      local turned = x:transpose(1, 2):contiguous()
      print(turned:totable()[2][33], (x + x):sum():item())
      local k = lt.kernel("#include <lunatile/vector.cuh>\n"
        .. "__global__ void k(int* x) { *x = LT_EXACT_LOADS; }", "k")
      local exact = lt.zeros({1}, "int32")
      k({grid = 1, block = 1}, exact)
      print(exact:item())]]
    local result = helpers.run(code, "LUNATILE_EXACT_LOADS=1")
    assert.equal(("%d\t%d\n1\n"):format(32 * 35 + 1, 1154 * 1155), result.out, result.err)
  end)

  it("has ragged sides when aligned", function()
    check_copy({ 68, 132 }, "int32", "int32", { pad = 4 }, { order = { 1, 2 } })
  end)
end)

describe("a reduction", function()
  for name, dtype in pairs { sum = "int8", argmax = "float16", min = "float64" } do
    it(("goes along and across rows of any layout: %s of %s"):format(name, dtype), function()
      for _ = 1, 25 do
        local shape = { pick(1, 3), pick(1, 7, 16, 37), pick(2, 19, 64, 133) }
        local layout = { order = shuffled(3), pad = pick(0, 3), step = pick(1, 1, 2), shift = 1 }
        check_reduction(name, shape, random(3), dtype, layout)
      end
    end)

    it(("joins the blocks that share a row: %s of %s"):format(name, dtype), function()
      check_reduction(name, { 2, 70001 }, 2, dtype, { shift = 3 })
      check_reduction(name, { 2503, 21 }, 1, dtype, { shift = 3 })
    end)

    it(("takes many columns in bundles, as it takes rows: %s of %s"):format(name, dtype), function()
      for _, shape in ipairs { { 2, 4099, 133 }, { 1, 50001, 21 }, { 1, 5, 210001 } } do
        local x = lt.randint(-120, 120, shape):to(dtype)
        local want = x[name](x:transpose(2, 3):contiguous(), 3)
        assert.allclose(x[name](x, 2), want, { rtol = 0, atol = 0 })
      end
    end)
  end
end)
