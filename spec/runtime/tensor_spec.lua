local ffi = require "ffi"
local helpers = require "spec.support.helpers"
local lt = require "lunatile"
require "lunatile.testing"

local raises = helpers.raises

describe("a tensor", function()
  it("keeps values of every dtype", function()
    for _, dtype in ipairs(helpers.DTYPES) do
      local rows = dtype == "bool" and { { true, false } } or { { 1, 0 }, { 100, 7 } }
      local x = lt.tensor(rows, dtype)
      assert.same(
        { rows, dtype, { #rows, 2 }, { 2, 1 } },
        { x:totable(), x.dtype, x.shape, x.strides }
      )
    end
    assert.same({ {}, 5 }, { lt.tensor(5).shape, lt.tensor(5):item() })
    assert.same({ 2, 0 }, lt.tensor({ {}, {} }).shape)
  end)

  it("gives int64 cdata only beyond 2^53", function()
    local big = ffi.new("int64_t", 2 ^ 53) + 1
    local back = lt.tensor({ 2 ^ 53, big }, "int64"):totable()
    assert.same({ "number", true }, { type(back[1]), back[2] == big })
  end)

  it("rounds to 16 bits once, to nearest even", function()
    local values = { 1 + 2 ^ -11, 1 + 3 * 2 ^ -11, 1 + 2 ^ -11 + 2 ^ -40, 2 ^ -24, 2 ^ -25, 65519 }
    local want = { 1, 1 + 2 ^ -9, 1 + 2 ^ -10, 2 ^ -24, 0, 65504 }
    assert.same(want, lt.tensor(values, "float16"):totable())
    assert.same(want, lt.tensor(values, "float64"):to("float16"):totable())
    assert.same(
      { 2 ^ 24 + 2 ^ 17 },
      lt.tensor({ 2 ^ 24 + 2 ^ 16 + 1 }, "int32"):to("bfloat16"):totable()
    )
  end)

  it("refuses ragged rows and values that do not fit", function()
    raises(
      "values[2]: expected a row of 2, got 1: the rows are ragged",
      lt.tensor,
      { { 1, 2 }, { 3 } }
    )
    raises("values[2]: expected a number, got 'x'", lt.tensor, { 1, "x" })
    raises("gaps or named keys", lt.tensor, { 1, 2, n = 2 })
    raises("element [2]: 128 does not fit int8", lt.tensor, { 1, 128 }, "int8")
    raises("2.9 does not fit int32", lt.tensor, { 2.9 }, "int32")
    raises("2147483648 does not fit int32", lt.full, { 1 }, 2 ^ 31, "int32")
    raises("65520 does not fit float16", lt.tensor, { 65520 }, "float16")
    raises("299 does not fit uint8", lt.arange, 300, "uint8")
    raises("unknown dtype 'flot32'; did you mean 'float32'?", lt.zeros, { 1 }, "flot32")
    raises("negative size", lt.empty, { -1 })
    raises("shape: expected an integer, got 1.5", lt.empty, { 1.5 })
    raises("at most 8 dimensions", lt.empty, { 1, 1, 1, 1, 1, 1, 1, 1, 1 })
  end)

  it("raises at the caller's line", function()
    local line = debug.getinfo(1, "l").currentline + 2
    raises("tensor_spec.lua:" .. line .. ": narrow:", function()
      lt.empty({ 4 }):narrow(1, 3, 3)
    end)
  end)

  it("shares memory with its views", function()
    local x = lt.arange(12):view { 3, -1 }
    x:transpose(1, -1):select(1, 2):narrow(1, 2, 2):fill(-1)
    assert.same({ { 0, 1, 2, 3 }, { 4, -1, 6, 7 }, { 8, -1, 10, 11 } }, x:totable())
    raises("reshape copies it", x.view, x:transpose(1, 2), { 12 })
    assert.same({ 0, 4, 8, 1 }, x:transpose(1, 2):reshape({ 12 }):narrow(1, 1, 4):totable())
    raises("expanded", x.fill, x:narrow(1, 1, 1):expand { 2, 4 }, 0)
  end)

  it("lives while a view of it does", function()
    local view = lt.arange(6):narrow(1, 5, 2)
    collectgarbage()
    lt.zeros({ 6 }, "int64")
    assert.same({ 4, 5 }, view:totable())
  end)

  it("refuses use after free, in its views too", function()
    local x = lt.zeros { 4 }
    local view = x:narrow(1, 1, 2)
    x:free()
    x:free()
    for _, method in ipairs { "totable", "clone", "exp", "sum", "alignment" } do
      raises("freed", view[method], view)
    end
    assert.equal("float32 [4] (freed)", tostring(x))
  end)

  it("measures alignment from its address and strides", function()
    local x = lt.empty({ 4, 8, 50 }, "float16")
    assert.equal(4, x:alignment())
    assert.equal(16, x:select(2, 1):alignment())
    assert.equal(16, x:select(2, 1):transpose(1, 2):alignment())
    assert.equal(16, x:narrow(1, 1, 1):narrow(2, 1, 1):alignment())
    assert.equal(8, x:select(2, 3):alignment())
    assert.equal(2, x:select(2, 1):narrow(2, 2, 8):alignment())
    assert.equal(2, x:select(2, 1):select(2, 1):alignment())
    for _, bytes in ipairs { 1, 2, 4, 8, 16 } do
      local copy = lt.tensor({ 1, 2, 3 }, "int8"):aligned(bytes)
      assert.same({ bytes, { 1, 2, 3 } }, { copy:alignment(), copy:totable() })
    end
    raises("from 2, the size of a float16", x.aligned, x, 1)
  end)

  it("prints, abridged when large", function()
    assert.equal(
      "int8 [2, 2], alignment 2\n{{1, 2},\n {3, 4}}",
      tostring(lt.tensor({ { 1, 2 }, { 3, 4 } }, "int8"))
    )
    assert.equal(
      "int64 [1000], alignment 16\n{0, 1, 2, ..., 997, 998, 999}",
      tostring(lt.arange(1000))
    )
  end)
end)

describe("copying", function()
  it("turns a transposed source in tiles", function()
    local x = lt.arange(2 * 70 * 130, "int32"):view { 2, 70, 130 }
    local turned = x:transpose(1, 3):transpose(2, 3):to("float32"):totable()
    for _, at in ipairs { { 1, 1, 1 }, { 130, 2, 70 }, { 65, 1, 64 }, { 64, 2, 65 } } do
      assert.equal((at[2] - 1) * 9100 + (at[3] - 1) * 130 + at[1] - 1, turned[at[1]][at[2]][at[3]])
    end
    assert.allclose(x:transpose(2, 3):contiguous():transpose(2, 3), x)
  end)

  it("is right when source and target overlap", function()
    local x = lt.arange(3000, "int32")
    x:narrow(1, 2, 2999):copy(x:narrow(1, 1, 2999))
    assert.allclose(
      x,
      helpers.list(3000, function(i)
        return math.max(i - 2, 0)
      end)
    )
  end)

  it("peels a long misaligned target", function()
    local x = lt.randint(0, 100, { 70001 }, "int8")
    assert.allclose(x:aligned(1), x)
  end)

  it("saturates floats that an integer cannot hold", function()
    local x = lt.tensor { 1e10, -1e10, 0 / 0, -2.9, 127.5 }
    assert.same({ 127, -128, 0, -2, 127 }, x:to("int8"):totable())
    assert.same({ 2 ^ 31 - 1, -2 ^ 31, 0, -2, 127 }, x:to("int32"):totable())
  end)

  it("leaves the target alone when it refuses", function()
    local x = lt.tensor({ 1, 2 }, "int8")
    raises("300 does not fit int8", x.fill, x, 300)
    raises("does not broadcast", x.copy, x, lt.zeros { 3 })
    assert.same({ 1, 2 }, x:totable())
  end)
end)
