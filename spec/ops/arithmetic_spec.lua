local helpers = require "spec.support.helpers"
local lt = require "lunatile"
local testing = require "lunatile.testing"

local list, raises = helpers.list, helpers.raises

describe("arithmetic", function()
  it("matches Lua's, element by element", function()
    local a, b = { 0.5, 2, 3.25, 90, 1e-3 }, { 4, -2, 3.25, 0.5, 1 }
    local x, y = lt.tensor(a), lt.tensor(b)
    local cases = {
      { x * 2 + y, "a * 2 + b" },
      { 1 - x / y, "1 - a / b" },
      { (-y):abs() ^ y, "math.abs(b) ^ b" },
      { y:exp(), "math.exp(b)" },
      { x:log(), "math.log(a)" },
      { x:sqrt(), "math.sqrt(a)" },
      { (-x):sigmoid(), "1 / (1 + math.exp(a))" },
      { x:gt(y), "a > b" },
      { x:eq(y), "a == b" },
      { lt.where(x:le(y), x, -1), "a <= b and a or -1" },
    }
    for _, case in ipairs(cases) do
      local formula = loadstring("local a, b = ...; return " .. case[2])
      assert.allclose(
        case[1],
        list(#a, function(i)
          return formula(a[i], b[i])
        end),
        case[1].dtype == "bool" and {} or { atol = 1e-44 }
      )
    end
  end)

  it("broadcasts", function()
    local column, row = lt.tensor { { 10 }, { 20 } }, lt.tensor { 1, 2, 3, 4 }
    assert.same({ { 11, 12, 13, 14 }, { 21, 22, 23, 24 } }, (column + row):totable())
    assert.same({ 0, 4 }, (lt.empty { 0, 1 } + row).shape)
    raises("shapes [4] and [3] do not broadcast", row.add, row, lt.ones { 3 })
  end)

  it("is the same at every misalignment", function()
    local x = lt.randint(0, 50, { 67 }, "int8")
    local want = list(67, function(i)
      return 2 * x:select(1, i):item()
    end)
    testing.each_misalignment({ x, x }, function(a, b)
      assert.allclose(a + b, want)
    end)
  end)

  it("keeps the tensor's dtype beside a number, and promotes between tensors", function()
    local bytes, half = lt.tensor({ 100 }, "int8"), lt.tensor({ 0.1 }, "float16")
    assert.same({ "int8", -56 }, { (bytes * 2).dtype, (bytes * 2):item() })
    assert.same({ "float16", true }, { (half * 3).dtype, half:eq(0.1):item() })
    assert.same(
      { "int16", 300 },
      { (bytes + lt.tensor(200, "uint8")).dtype, (bytes + lt.tensor(200, "uint8")):item() }
    )
    assert.same({ "float32", 12.5 }, { (bytes / 8).dtype, (bytes / 8):item() })
    assert.equal(2, (bytes:gt(99.5) + lt.tensor(true, "bool")):item())
    raises("0.5 does not fit int8", bytes.mul, bytes, 0.5)
    raises("operand 2: expected a tensor or a number, got 'a'", bytes.add, bytes, "a")
  end)
end)

describe("a reduction", function()
  it("removes its dimension, or all", function()
    local x = lt.tensor { { 1, 5, 5 }, { 7, 2, 3 } }
    assert.same(
      { { 8, 7, 8 }, { 11, 12 }, 23 },
      { x:sum(1):totable(), x:sum(-1):totable(), x:sum():item() }
    )
    assert.same(
      { { 5, 7 }, { 1, 0 }, 3 },
      { x:max(2):totable(), x:argmax(2):totable(), x:argmax():item() }
    )
    assert.same({ { 1, 2, 3 }, { 4, 3.5, 4 } }, { x:min(1):totable(), x:mean(1):totable() })
    raises("no dimension 0", x.sum, x, 0)
  end)

  it("is exact over rows that blocks share, along either dimension", function()
    local count = 40000
    local x = lt.arange(3 * count, "int32"):view { count, 3 }
    local base = 3 * count * (count - 1) / 2
    assert.same({ base, base + count, base + 2 * count }, x:sum(1):totable())
    assert.equal(3 * base + 3 * count, x:aligned(4):sum():item())
    x:select(2, 2):narrow(1, 777, 30000):fill(2 ^ 30)
    assert.same({ count - 1, 776, count - 1 }, x:argmax(1):totable())
  end)

  it("sums 16-bit floats without losing the small terms", function()
    assert.equal(4096, lt.ones({ 4096 }, "bfloat16"):sum():item())
  end)

  it("lets NaN win", function()
    local x = lt.tensor { 1, 0 / 0, math.huge, 0 / 0 }
    assert.allclose(x:max(), 0 / 0)
    assert.equal(1, x:argmax():item())
  end)

  it("sums nothing to 0, and finds no extreme in it", function()
    local x = lt.empty { 2, 0 }
    assert.same({ 0, 0 }, x:sum(2):totable())
    raises("dimension 2 is empty", x.max, x, 2)
  end)
end)

describe("random numbers", function()
  it("follow from the seed", function()
    assert.allclose(lt.randn({ 9 }, "float32", { seed = 5 }), lt.randn({ 9 }, { seed = 5 }))
    lt.seed(7)
    local first, second = lt.rand { 9 }, lt.rand { 9 }
    assert.is_not.allclose(first, second)
    lt.seed(7)
    assert.allclose(lt.rand { 9 }, first)
  end)

  it("are Philox4x32-10, by its published answer for zeros", function()
    local words = (lt.rand({ 4 }, "float32", { seed = 0 }) * 2 ^ 24):totable()
    assert.same({ 0x6627e8, 0xe169c5, 0xbc57ac, 0x9b00db }, words)
  end)

  it("have the right range and moments", function()
    for _, dtype in ipairs { "bfloat16", "float64" } do
      local uniform = lt.rand({ 20000 }, dtype, { seed = 1 }):to "float64"
      local normal = lt.randn({ 20000 }, dtype, { seed = 2 }):to "float64"
      assert.is_true(uniform:min():item() >= 0 and uniform:max():item() < 1)
      assert.near(0.5, uniform:mean():item(), 0.01)
      assert.near(0, normal:mean():item(), 0.03)
      assert.near(1, (normal * normal):mean():item(), 0.04)
    end
    local integers = lt.randint(-2, 3, { 1000 }, "int8", { seed = 3 })
    assert.same({ -2, 2 }, { integers:min():item(), integers:max():item() })
    raises("expected low below high", lt.randint, 3, 3, { 1 })
    raises("128 does not fit int8", lt.randint, 0, 129, { 1 }, "int8")
    raises("every integer only up to 256", lt.randint, 0, 1000, { 1 }, "bfloat16")
    raises("expected a floating-point one", lt.rand, { 1 }, "int32")
  end)
end)
