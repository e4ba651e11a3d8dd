-- Inputs that broke other implementations, at their own sizes.

local helpers = require "spec.support.helpers"
local lt = require "lunatile"
local support = require "spec.support.delta"
local testing = require "lunatile.testing"

local inputs, with, narrowed, agrees =
  support.inputs, support.with, support.narrowed, support.agrees
local SAME = { rtol = 0, atol = 0 }

describe("lt.delta", function()
  before_each(function()
    lt.seed(4)
    math.randomseed(4)
  end)

  local function packed(size, tokens, offsets_to)
    local offsets =
      { 0, math.random(tokens - 1), math.random(tokens - 1), math.random(tokens - 1), tokens }
    table.sort(offsets)
    local given = inputs("dplr", { 1, tokens, 2, size })
    local options =
      { cu_seqlens = offsets, scale = 0.25, initial_state = lt.randn { 4, 2, size, size } }
    local want = agrees("dplr", with(given, options))
    for bytes = 2, offsets_to, 2 do
      local shifted = {}
      for name, x in pairs(given) do
        shifted[name] = testing.misaligned(x, bytes)
      end
      assert.allclose(lt.delta.dplr(with(shifted, options)), want, SAME)
    end
    return lt.explain("delta.dplr", with(given, options)).kernels[2].defines.KEY_ALIGN
  end

  it("takes four packed sequences with heads of 50, 100 and 200, and keeps true hints", function()
    assert.same({ 4, 8, 16 }, { packed(50, 64, 4), packed(100, 100, 0), packed(200, 64, 0) })
  end)

  for _, size in ipairs { 50, 100, 200 } do
    helpers.it_on_gpu(
      ("takes heads of %d at ten lengths and every offset #huge"):format(size),
      function()
        for _, tokens in ipairs { 64, 100, 128, 200, 256, 300, 512, 1000, 1024, 2048 } do
          packed(size, tokens, tokens < 512 and 14 or 2)
        end
      end
    )
  end

  for _, rule in ipairs(support.RULES) do
    helpers.it_on_gpu(rule .. " survives one key repeated for 16,384 tokens #huge", function()
      agrees(rule, support.with_keys(rule, 16384, lt.randn { 1, 1, 1, 64 }, 0.99), 0.05)
    end)

    it(rule .. " survives a repeated key, and correlated keys", function()
      agrees(rule, support.with_keys(rule, 512, lt.randn { 1, 1, 1, 64 }, 0.99), 0.05)
      agrees(
        rule,
        support.with_keys(
          rule,
          1024,
          lt.randn { 1, 1, 1, 64 } + lt.randn { 1, 1024, 1, 64 } * 0.3,
          0.9
        ),
        0.02
      )
    end)
  end

  it("keeps its workspace under 32 MB at any length, with one variant", function()
    local variants = {}
    for _, size in ipairs { { 8, 4096 }, { 1, 32768 }, { 1, 327680 }, { 3, 77 } } do
      local function repeated(...)
        return lt.empty({ ... }, "bfloat16"):expand { size[1], size[2], ... }
      end
      local x = repeated(32, 128)
      local plan = lt.explain("delta.kda", { q = x, k = x, v = x, g = x, beta = repeated(32) })
      assert(plan.workspace < 32e6)
      variants[#variants + 1] = plan.kernels[#plan.kernels].defines
      assert.same(variants[1], variants[#variants])
    end
  end)

  helpers.it_on_gpu("takes 2,100 sequences of 32 heads, and over 2^31 elements #huge", function()
    local length, count = 256, 2100
    local shape = { 1, length * count, 32, 128 }
    local x, beta = lt.randn(shape, "bfloat16"), lt.rand({ 1, shape[2], 32 }, "bfloat16")
    local given =
      { q = x, k = x, v = lt.randn(shape, "bfloat16"), g = -beta, beta = beta, l2norm = true }
    local o, state = lt.delta.gated(with(given, { cu_seqlens = lt.arange(count + 1) * length }))
    for _, i in ipairs { 1, 2049, count } do
      local part, part_state = lt.delta.gated(narrowed(given, 2, (i - 1) * length + 1, length))
      assert.equal(0, o:narrow(2, (i - 1) * length + 1, length):ne(part):sum():item())
      assert.allclose(state:narrow(1, i, 1), part_state, SAME)
    end
    local tail = lt.delta.gated(given):narrow(2, shape[2] - 15, 16)
    local again = lt.delta.gated(narrowed(given, 2, shape[2] - 1023, 1024))
    assert.rms_close(tail, again:narrow(2, 1009, 16), 0.007)
  end)
end)
