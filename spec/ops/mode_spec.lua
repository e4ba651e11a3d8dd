local helpers = require "spec.support.helpers"
local lt = require "lunatile"
local mode = require "spec.support.mode"
local testing = require "lunatile.testing"

local agrees, mode_of, random_mask, raises = mode.agrees, mode.of, mode.random_mask, helpers.raises

-- The values at the start of a row of `length`, and a mask that hides the rest.
local function padded(values, length, dtype)
  local x, mask = lt.zeros({ length }, dtype), lt.zeros({ length }, "bool")
  x:narrow(1, 1, #values):copy(lt.tensor(values, dtype))
  mask:narrow(1, 1, #values):fill(true)
  return x, { mask = mask }
end

describe("lt.mode", function()
  before_each(function()
    lt.seed(1)
  end)

  it("gives a tie to the smallest value, at every row length", function()
    for _, dtype in ipairs { "int8", "int32" } do
      assert.same({ 4, 2 }, mode_of(lt.tensor({ 7, 4, 9, 9, 4 }, dtype)))
      for _, length in ipairs { 16, 200, 2049, 40000 } do
        assert.same({ 4, 2 }, mode_of(padded({ 7, 4, 9, 9, 4 }, length, dtype)))
      end
    end
  end)

  it("gives the smallest value when none repeats", function()
    for _, length in ipairs { 16, 2049 } do
      assert.same({ -3, 1 }, mode_of(padded({ 5, 0, -3, 8 }, length, "int8")))
      assert.same({ -3, 1 }, mode_of(padded({ 5, 0, -3, 8 }, length, "int32")))
    end
  end)

  it("takes all NaNs for one value, the largest", function()
    local five = 0x40a00000
    local bits = { 0x7fc00000, five, 0x7f800001, five, -1, five, -0x400000 }
    for _, length in ipairs { 7, 600 } do
      local x, options = padded(bits, length, "int32")
      x = x:bitcast "float32"
      local found = mode_of(x, options)
      assert.is_true(found[1] ~= found[1])
      assert.equal(4, found[2])
      assert.same({ 5, 3 }, mode_of(x, { mask = options.mask * x:eq(x) }))
      options.mask:select(1, 1):fill(false)
      assert.same({ 5, 3 }, mode_of(x, options))
    end
  end)

  it("takes -0 for 0", function()
    local found = mode_of(lt.tensor({ -1 / math.huge, 0, -1, -1, -1 / math.huge }, "float16"))
    assert.same({ 0, 3 }, found)
    assert.equal(math.huge, 1 / found[1])
  end)

  it("gives 0 with count 0 when nothing is counted", function()
    for _, dtype in ipairs { "int8", "int32" } do
      for _, length in ipairs { 0, 16, 2049, 40000 } do
        local x, mask = lt.full({ 2, length }, 7, dtype), lt.zeros({ 2, length }, "bool")
        assert.same({ { 0, 0 }, { 0, 0 } }, mode_of(x, { mask = mask }))
      end
    end
    assert.same({ 0, 3 }, lt.mode(lt.empty({ 0, 3, 5 }, "int8")).shape)
  end)

  it("ignores what is masked out, and counts any mask value but 0", function()
    local x = lt.tensor({ 100, 100, 100, 3, 3, 1, 100, 100, 100, 100 }, "int8")
    assert.same(
      { 3, 2 },
      mode_of(x, { mask = lt.tensor({ 0, 0, 0, 2, -1, -128, 0, 0, 0, 0 }, "int8") })
    )
    assert.same(
      { 3, 2 },
      mode_of(x, { mask = lt.tensor({ 0, 0, 0, 256, 2 ^ 40, 1, 0, 0, 0, 0 }, "int64") })
    )
  end)

  it("plans 2047, 2048 and 2049 columns alike", function()
    for _, dtype in ipairs { "int8", "int32" } do
      for length = 2047, 2049 do
        agrees(
          lt.randint(0, 9, { 2, length }, dtype),
          nil,
          dtype == "int8" and "histogram" or "hash"
        )
      end
    end
  end)

  it("handles 65,537 rows of 50", function()
    local x = lt.randint(0, 9, { 65537, 50 }, "int8")
    agrees(x, { mask = random_mask(x.shape) }, "counters")
  end)

  it("is the same however x and the mask are misaligned", function()
    for _, case in ipairs { { "int8", 13 }, { "int8", 100 }, { "int32", 30 }, { "int32", 300 } } do
      local x = lt.randint(0, 9, { 2, case[2] }, case[1])
      local mask = random_mask(x.shape)
      local want = mode_of(x, { mask = mask })
      agrees(x, { mask = mask })
      testing.each_misalignment({ x, mask }, function(shifted, shifted_mask)
        assert.same(want, mode_of(shifted, { mask = shifted_mask }))
      end)
    end
  end)

  it("counts one value more than 2^16 times", function()
    assert.same({ 3, 70000 }, mode_of(lt.full({ 70000 }, 3, "int8")))
    assert.same({ 3, 70000 }, mode_of(lt.full({ 70000 }, 3, "int32")))
  end)

  it("works along any dimension, with a mask that broadcasts", function()
    for _, dtype in ipairs { "uint8", "int16" } do
      local x = lt.randint(0, 4, { 3, 300, 5 }, dtype)
      for _, dim in ipairs { 1, 2, -1 } do
        agrees(x, { dim = dim, mask = random_mask { 300, 1 } })
      end
    end
  end)

  it("runs in a graph", function()
    local x = lt.full({ 70000 }, 3, "int8")
    local graph, values, counts = lt.graph(function()
      return lt.mode(x)
    end)
    for value = 4, 5 do
      x:fill(value)
      graph:replay()
      assert.same({ value, 70000 }, { values:item(), counts:item() })
    end
  end)

  it("names what is wrong with its arguments", function()
    local x = lt.zeros({ 2, 3 }, "int8")
    raises("lt.mode: x: expected a tensor, got a table", lt.mode, { 1, 2 })
    raises(
      "mask: expected bool or an integer dtype, got float32",
      lt.mode,
      x,
      { mask = lt.zeros { 2, 3 } }
    )
    raises("mask: shape [2] does not broadcast to [2, 3]", lt.mode, x, { mask = random_mask { 2 } })
    raises("has no dimension 3", lt.mode, x, { dim = 3 })
    raises("dim: expected an integer, got 1.5", lt.mode, x, { dim = 1.5 })
    raises("unknown option 'maks'; did you mean 'mask'?", lt.mode, x, { maks = x })
    raises("at most 2^40", lt.mode, x:select(2, 1):view({ 2, 1 }):expand { 2, 2 ^ 41 })
    x:free()
    raises("x: the tensor has been freed", lt.mode, x)
  end)

  it("keeps its workspace within bounds at any shape", function()
    for _, dtype in ipairs { "int8", "int16", "int32", "int64" } do
      local one = lt.zeros({ 1, 1 }, dtype)
      for rows_log = 0, 20, 0.7 do
        for length_log = 0, 35 - rows_log, 0.7 do
          local x = one:expand { math.floor(2 ^ rows_log), math.floor(2 ^ length_log) }
          local bytes = x:numel() * tonumber(dtype:match "%d+") / 8
          local limit = dtype == "int8" and 1e6 or 2 * bytes + 32e6
          assert.is_true(lt.explain("mode", x).workspace < limit, tostring(lt.explain("mode", x)))
        end
      end
    end
  end)

  helpers.it_on_gpu("is exact past 2^31 elements #huge", function()
    local x = lt.full({ 3, 2 ^ 30 + 5 }, 1, "int8")
    x:select(1, 3):narrow(1, 2 ^ 29, 2 ^ 29 + 6):fill(-2)
    assert.same({ { 1, 1, -2 }, { 2 ^ 30 + 5, 2 ^ 30 + 5, 2 ^ 29 + 6 } }, mode_of(x))
    x:free()
  end)

  helpers.it_on_gpu("counts one value more than 2^32 times #huge", function()
    for _, dtype in ipairs { "int8", "int16" } do
      local x = lt.full({ 2 ^ 32 + 1000 }, 6, dtype)
      x:narrow(1, 2 ^ 32, 10):fill(2)
      assert.same({ 6, 2 ^ 32 + 990 }, mode_of(x))
      x:free()
    end
  end)
end)
