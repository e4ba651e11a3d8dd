local helpers = require "spec.support.helpers"
local lt = require "lunatile"
local support = require "spec.support.matmul"
local testing = require "lunatile.testing"

local integers, exact = support.integers, support.exact

describe("matmul's kernels", function()
  for i, tile in ipairs { { 128, 256 }, { 128, 192 }, { 128, 96 }, { 64, 32 } } do
    it(("take tiles of %d x %d, in each layout and precision"):format(unpack(tile)), function()
      for j, dtype in ipairs { i % 2 == 0 and "float16" or "bfloat16", "float32", "float32" } do
        local layout = i + j
        local a = integers({ 136, 328 }, dtype, layout % 2 == 0)
        local b = integers({ 328, tile[2] + 8 }, dtype, layout % 4 < 2)
        exact(a, b, {
          tile = tile,
          cluster = ({ { 2, 1 }, { 1, 2 }, { 2, 2 }, { 1, 1 } })[i],
          splits = 1,
          precision = j == 2 and "tf32" or nil,
        })
      end
    end)
  end

  it("take more tiles than there are blocks", function()
    local a, b = integers({ 140, 130, 8 }, "bfloat16"), integers({ 140, 8, 32 }, "bfloat16")
    exact(a, b, { tile = { 64, 32 }, cluster = { 2, 1 } })
  end)

  it("take skinny products in portable's flat tiles", function()
    for _, case in ipairs { { 3, 40000, 16 }, { 40000, 3, 256 } } do
      local m, n, rows = unpack(case)
      local a, b = integers({ m, 35 }, "float32", m > n), integers({ 35, n }, "float32", m < n)
      local options = { method = "portable" }
      assert.equal(rows, lt.explain("matmul", a, b, options).kernels[1].defines.TILE_M)
      exact(a, b, options)
    end
  end)

  it("take small and thin products directly, with each shape of a thread's sums", function()
    local shapes = {}
    for i, size in ipairs {
      { 3, 5, 13 },
      { 250, 1, 1147 },
      { 1, 27, 8019 },
      { 2325, 9, 96 },
      { 812, 470, 4 },
      { 1, 9001, 300 },
      { 1676, 47, 3 },
      { 5001, 1, 190 },
      { 20, 16, 2456 },
    } do
      local m, n, k = unpack(size)
      local a, b =
        integers({ m, k }, "float32", i % 2 == 1), integers({ k, n }, "float32", i % 3 == 1)
      local plan = lt.explain("matmul", a, b)
      assert.equal("direct", plan.method)
      shapes[plan.kernels[1].defines.EACH_M .. "x" .. plan.kernels[1].defines.EACH_N] = true
      exact(a, b)
    end
    assert.same({ ["1x1"] = true, ["4x1"] = true, ["1x4"] = true, ["4x4"] = true }, shapes)
  end)

  it("use wgmma without spills, by NVRTC's report", function()
    for _, case in ipairs { { "bfloat16" }, { "float32" }, { "float32", "tf32" } } do
      local x = lt.empty({ 4096, 4096 }, case[1])
      local products = 0
      for _, step in ipairs(lt.explain("matmul", x, x, { precision = case[2] }).kernels) do
        local report = step.report()
        assert.same({ step.name, 0 }, { step.name, report.spills })
        products = products + (report.ptx:find "wgmma%.mma_async" and 1 or 0)
      end
      assert.equal(1, products)
    end
  end)

  it("serve an older GPU", function()
    local result = helpers.run(
      [[
      local support = require "spec.support.matmul"
      local a, b = support.integers({40, 700}, "bfloat16"), support.integers({700, 24}, "bfloat16")
      support.exact(a, b)
      support.exact(a, b, {method = "portable"})
      local large = lt.empty({2048, 2048}, "bfloat16")
      local plan = lt.explain("matmul", large, large)
      print(lt.explain("matmul", a, b).method, plan.method, plan.kernels[1].report().spills)]],
      "LUNATILE_ARCH=compute_80"
    )
    assert.equal("direct\tportable\t0\n", result.out, result.err)
  end)

  it("keep to their workspace and to few variants over a sweep", function()
    math.randomseed(3)
    local variants, count, memory = {}, 0, lt.empty({ 2 ^ 28 }, "int16")
    local floats = lt.empty { 2 ^ 28 }
    local function plan_of(store, m, n, k)
      return lt.explain(
        "matmul",
        store:narrow(1, 1, m * k):view { m, k },
        store:narrow(1, 1, k * n):view { k, n }
      )
    end
    for _ = 1, 300 do
      local m, n, k = unpack(helpers.list(3, function()
        return math.floor(2 ^ (11 * math.random()))
      end))
      local aligned = plan_of(memory:bitcast "bfloat16", 8 * m, 8 * n, 8 * k)
      assert(
        aligned.workspace == 0
          or aligned.kernels[2].name == "matmul_finish" and aligned.workspace <= 2 ^ 25
      )
      local key = tostring(aligned):match "; [^\n]*"
      count, variants[key] = count + (variants[key] and 0 or 1), true
      assert(plan_of(floats, 7 * m, 7 * n, 7 * k).workspace <= 2 * 4 * 49 * (m + n) * k + 2 ^ 25)
    end
    assert(count <= 20, count)
  end)

  helpers.it_on_gpu("are exact on random large shapes, layouts and offsets #huge", function()
    math.randomseed(5)
    for i = 1, 24 do
      local m, n, k = unpack(helpers.list(3, function()
        return math.random(1, 400) * (i % 4 == 0 and 7 or 8)
      end))
      local dtype = i % 3 == 0 and "float32" or "bfloat16"
      local a, b = integers({ m, k }, dtype, i % 5 == 0), integers({ k, n }, dtype, i % 2 == 0)
      local got = lt.matmul(a, b, { precision = i % 9 == 0 and "tf32" or nil })
      local wrong = got:ne(lt.matmul(a, b, { method = "portable" })):sum():item()
      assert.same({ m, n, k, 0 }, { m, n, k, wrong })
    end
  end)
end)

describe("matmul in float32", function()
  local function by_each_method(check)
    check { method = "wgmma", splits = 1 }
    check { method = "wgmma", splits = 2 }
    check { method = "portable" }
    check { method = "direct" }
  end

  it("errs by under 3e-7, on signed and on positive values", function()
    for _, random in ipairs { lt.randn, lt.rand } do
      local a, b = random { 24, 2048 }, random { 2048, 32 }
      by_each_method(function(options)
        assert.rms_close(lt.matmul(a, b, options), lt.reference.matmul(a, b), 3e-7)
      end)
    end
  end)

  it("rounds to nearest with precision = 'tf32'", function()
    local a, b = lt.rand { 24, 256 }, lt.rand { 256, 32 }
    assert.rms_close(lt.matmul(a, b, { precision = "tf32" }), lt.reference.matmul(a, b), 5e-5)
  end)

  -- Each row of `rows` is put into a random matrix. Four columns of b pick out its elements.
  local function as_plain_float32(rows, scale)
    local a, b = lt.rand { 40, 72 }, lt.zeros { 72, 40 }
    for i, row in ipairs(rows) do
      a:select(1, 17 + i):fill(0):narrow(1, 1, 4):copy(lt.is_tensor(row) and row or lt.tensor(row))
    end
    b:narrow(2, 5, 36):copy(lt.rand { 72, 36 } * 0.25)
    for i = 1, 4 do
      b:select(1, i):select(1, i):fill(scale or 1)
    end
    by_each_method(function(options)
      for _, pair in ipairs { { a, b }, { b:transpose(1, 2), a:transpose(1, 2) } } do
        options.out, options.beta = lt.zeros { 40, 40 }, 1
        local want = lt.reference.matmul(pair[1], pair[2]):to "float32"
        assert.allclose(lt.matmul(pair[1], pair[2], options), want, { rtol = 1e-6, atol = 3e-45 })
      end
    end)
  end

  it("keeps infinities, and a NaN whose payload is in its low bits", function()
    local low_nan = lt.tensor({ 0x7f800001, 0, 0, 0 }, "int32"):bitcast "float32"
    as_plain_float32 { { math.huge, 1, 0, 0 }, { -math.huge, 0, 0, 0 }, low_nan }
    local one = lt.ones { 1, 1 }
    assert.allclose(lt.matmul(one * math.huge, one, { method = "wgmma" }), { { math.huge } })
  end)

  it("keeps values near FLT_MAX, and subnormals", function()
    as_plain_float32 { { 3.4028234e38, 3.3e38, 0, 1e38 }, { 1e-45, 3e-42, 1e-39, 0 } }
    as_plain_float32({ { 1e-45, 3e-42, 1e-39, 0 }, { 1e30, 0, 0, 0 } }, 1e30)
  end)

  it("keeps 1e-20 beside 1e20, where only the small one meets a non-zero", function()
    as_plain_float32 { { 1e20, 1e-20, 0, 0 }, { 1, 1.2345678e-9, 1.2345678e-11, 1e-30 } }
  end)

  it("leaves its padding and its neighbours alone", function()
    local out, check_guards = testing.guarded({ 19, 37 }, "float32", { pitch = 40 })
    local a = integers({ 19, 13 }, "float32")
    a:select(1, 19):fill(math.huge)
    exact(a, integers({ 13, 37 }, "float32"), { out = out, method = "wgmma" })
    check_guards()
  end)
end)
