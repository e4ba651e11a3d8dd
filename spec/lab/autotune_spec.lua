local ffi = require "ffi"
local helpers = require "spec.support.helpers"
local lt = require "lunatile"

local raises = helpers.raises
local ONE = { grid = 1, block = 4 }

local function tune(tuning)
  tuning.launch, tuning.bench = tuning.launch or ONE, { samples = 1 }
  tuning.remember = tuning.remember or false
  return lt.autotune(tuning)
end

describe("lt.autotune", function()
  it("skips what is wrong, writes nothing, does not compile or does not fit", function()
    local k = helpers.kernel(
      "float* y, const float* x",
      "static_assert(WAY != 4); if (WAY != 2) y[threadIdx.x] = x[threadIdx.x] + (WAY == 3);"
    )
    local x, y = lt.tensor { 1, 2, 0 / 0, 4 }, lt.tensor { 1, 2, 0 / 0, 4 }
    local best = tune {
      kernel = k,
      arguments = { y, x },
      outputs = { y },
      reference = x,
      defines = { WAY = { 1, 2, 3, 4, 5 } },
      launch = function(defines)
        return defines.WAY == 1 and { { grid = 1, block = 4096 }, ONE }
          or defines.WAY < 5 and ONE
          or nil
      end,
    }
    assert.same({ { WAY = 1 }, ONE, 5 }, { best.defines, best.launch, #best.candidates })
    for i, why in pairs { "4096", nil, "4 elements of outputs", "3 elements", "static.assert" } do
      assert.matches(why, best.candidates[i].error)
    end
    best.kernel(best.launch, y, lt.tensor { 5, 6, 7, 8 })
    assert.same({ 5, 6, 7, 8 }, y:totable())
  end)

  it("takes the fastest", function()
    local x, bench, times = lt.tensor { 1 }, lt.bench, { 3, 1, 2 }
    finally(function()
      lt.bench = bench
    end)
    function lt.bench()
      return { median_us = table.remove(times, 1) }
    end
    local launch = helpers.list(3, function(block)
      return { grid = 1, block = block }
    end)
    local k = helpers.kernel("float* x, int n", "if (threadIdx.x == 0) *x = n;")
    local best =
      tune { kernel = k, arguments = { x, 1 }, outputs = { x }, reference = x, launch = launch }
    assert.same({ 2, 1 }, { best.launch.block, best.median_us })
  end)

  it("updates fresh copies with the same strides, alignment and overlap", function()
    local whole = lt.tensor { { 1, 2, 3 }, { 4, 5, 6 } }
    local x, next_to_x = whole:select(2, 2), whole:select(2, 3)
    local k = helpers.kernel(
      "float* x, const float* y",
      "if (y == x + 1 && size_t(x) % 256 == 4) x[3 * threadIdx.x] += y[3 * threadIdx.x];",
      { kernel = { strided = true } }
    )
    local best = tune {
      kernel = k,
      arguments = { x, next_to_x },
      updates = { x },
      launch = { { grid = 1, block = 2 }, { grid = 1, block = { 2 } } },
      reference = function(copy, other)
        assert.same({ { 3 }, false }, { copy.strides, copy.data == x.data })
        return copy + other
      end,
    }
    assert.same({}, { best.candidates[1].error, best.candidates[2].error })
    assert.same({ { 1, 2, 3 }, { 4, 5, 6 } }, whole:totable())
  end)

  it("copies the tensor under a tensor map", function()
    local x = lt.tensor { { 1, 2, 3, 4 } }
    local copies, refresh = require("lunatile.lab.rehearsal").copies { x, lt.tensor_map(x) }
    refresh()
    assert.is_true(copies[2].tensor.data == copies[1].data and copies[1].data ~= x.data)
    assert.same(x:totable(), copies[2].tensor:totable())
  end)

  it("remembers the winner until something that matters changes", function()
    -- The cache outlives the spec, so each run has a kernel of its own.
    local mark = ("// %s\n"):format(helpers.temporary_folder())
    local function kernel_with(before)
      return helpers.kernel("void* x, void* y, int n", "", { before = mark .. before })
    end
    local k, x, y, device = kernel_with "", lt.tensor { 1, 2 }, lt.tensor { 1, 2 }, lt.device
    local function searches(changes)
      local first = changes.x or x
      local best = tune {
        kernel = changes.kernel or k,
        arguments = { first, changes.y or y, changes.n or 1 },
        updates = { first },
        reference = first,
        launch = changes.launch,
        remember = changes.remember ~= false,
      }
      assert.is_number(best.median_us)
      return best.candidates ~= nil
    end
    assert.same({ true, false }, { searches {}, searches { x = lt.tensor { 3, 4 } } })
    for _, changes in ipairs {
      { kernel = kernel_with "// edited" },
      { launch = { grid = 2, block = 4 } },
      { y = lt.empty { 3 } },
      { y = lt.empty({ 2 }, "int32") },
      { y = lt.empty({ 3 }):narrow(1, 2, 2) },
      { y = x },
      { n = 2 },
      { n = ffi.new("int64_t", 3) },
    } do
      assert.same({ true, false }, { searches(changes), searches(changes) })
    end
    assert.is_true(searches { remember = false })
    function lt.device()
      return setmetatable({ name = "another" }, { __index = device() })
    end
    local ok, again = pcall(searches, {})
    lt.device = device
    assert.same({ true, true }, { ok, again })
  end)

  it("says why nothing works", function()
    local k, x = helpers.kernel("float* x, int n", "if (threadIdx.x == 0) *x = n;"), lt.tensor { 1 }
    local function refuses(why, outputs, reference)
      raises(
        why,
        tune,
        { kernel = k, arguments = { x, 2 }, outputs = outputs, reference = reference }
      )
    end
    refuses("1 elements of outputs[1] differ", { x }, x)
    refuses("expected outputs or updates", nil, x)
    refuses("expected one of the tensors in arguments", { lt.empty { 1 } }, x)
    refuses("the reference for outputs[1]: expected a tensor", { x })
    refuses("has another shape", { x }, lt.empty { 2 })
  end)
end)
