local helpers = require "spec.support.helpers"
local lt = require "lunatile"
local testing = require "lunatile.testing"

local function why_not(...)
  return select(2, testing.allclose(...))
end

describe("assert.allclose", function()
  it("names the worst element", function()
    local got = lt.tensor { { 1, 2 }, { 3, 4 } }
    helpers.raises(
      "2 of 4 elements differ (rtol 1e-05, atol 1e-06); the worst is [2, 1]: got 3, want 5",
      function()
        assert.allclose(got, { { 1.5, 2 }, { 5, 4 } })
      end
    )
    assert.allclose(got, { { 1.5, 2 }, { 5, 4 } }, { atol = 2 })
  end)

  it("has a tolerance for each float dtype, and none for integers", function()
    assert.allclose(lt.tensor({ 0.1 }, "bfloat16"), { 0.1 })
    assert.is_not.allclose(lt.tensor { 0.1001 }, { 0.1 })
    local big = lt.tensor({ 2 ^ 60 }, "int64")
    assert.is_not.allclose(big, big + 1)
    assert.is_not.allclose(lt.tensor({ 1 }, "int32"), { 1.5 })
  end)

  it("fails when shapes, NaNs or infinities differ", function()
    local loose = { atol = 1e30, rtol = 1 }
    assert.equal("shapes differ: got [1, 2], want [2]", why_not(lt.zeros { 1, 2 }, lt.zeros { 2 }))
    assert.allclose(lt.tensor { 0 / 0, math.huge }, { 0 / 0, math.huge })
    assert.matches("%[1%]", why_not(lt.tensor { 0 / 0, 1 }, { 1, 1 }, loose))
    assert.matches("%[2%]", why_not(lt.tensor { 1, 1 }, { 1, 0 / 0 }, loose))
    assert.matches("%[1%]", why_not(lt.tensor { 1 }, { math.huge }, loose))
  end)
end)

describe("assert.rms_close", function()
  it("bounds the error relative to the whole", function()
    assert.near(0.1, testing.rms_error(lt.tensor { 3, 4.5 }, { 3, 4 }), 1e-12)
    assert.rms_close(lt.tensor { 3, 4.5 }, { 3, 4 }, 0.11)
    assert.is_not.rms_close(lt.tensor { 3, 4.5 }, { 3, 4 }, 0.09)
    assert.is_not.rms_close(lt.tensor { 0 / 0 }, { 3 }, 1e9)
  end)
end)

describe("each_misalignment", function()
  it("tries every offset, and names the one that fails", function()
    local seen = {}
    testing.each_misalignment(lt.tensor { 1, 2 }, function(x)
      seen[#seen + 1] = x:alignment() * x:sum():item()
    end)
    assert.same({ 48, 12, 24, 12 }, seen)
    helpers.raises(
      "at byte offsets [0, 8]",
      testing.each_misalignment,
      { lt.ones { 1 }, lt.ones { 1 } },
      function(_, y)
        assert.is_not.equal(8, y:alignment())
      end
    )
  end)
end)

describe("guard bands", function()
  it("notice a write before, after or between the rows", function()
    local poke = helpers.kernel("float* x, int i", "x[i] = 1;", { kernel = { strided = true } })
    local is_guard = { [-1] = true, [0] = false, [3] = true, [6] = false, [8] = true }
    for offset, guarded in pairs(is_guard) do
      local out, check_guards = testing.guarded({ 2, 3 }, "float32", { pitch = 4 })
      poke({ grid = 1, block = 1 }, out, offset)
      assert.equal(not guarded, (pcall(check_guards)))
    end
  end)
end)

describe("lt.bench", function()
  it("gives cold, warm and wall times, and rates", function()
    local x = lt.zeros { 1000 }
    local timing = lt.bench(function()
      x:fill(1)
    end, { samples = 3, bytes = 4000 })
    assert.is_true(timing.min_us > 0 and timing.median_us >= timing.min_us and timing.noise >= 0)
    assert.is_true(timing.warm_us > 0 and timing.wall_us > 0)
    assert.same({ 3, 4000 / timing.median_us / 1e3 }, { timing.samples, timing.gb_per_s })
  end)

  it("times several functions in turns, even one that reads back", function()
    local x, order = lt.zeros { 1 }, {}
    local function noting(name)
      return function()
        order[#order + 1] = x:item() and name
      end
    end
    local timings = lt.bench({ noting "a", noting "b" }, { samples = 2, wall = false })
    assert.matches("^ababab", table.concat(order))
    assert.is_true(timings[2].warm_us > 0 and timings[2].wall_us == nil)
    helpers.raises("did you mean 'samples'?", lt.bench, print, { sample = 1 })
  end)
end)
