local helpers = require "spec.support.helpers"
local lt = require "lunatile"
local support = require "spec.support.delta"
local testing = require "lunatile.testing"

local inputs, with, narrowed, agrees =
  support.inputs, support.with, support.narrowed, support.agrees
local METHODS, SAME = { "chunks", "tokens" }, { rtol = 0, atol = 0 }

for _, rule in ipairs(support.RULES) do
  local run = lt.delta[rule]
  local gate = rule == "dplr" and "gk" or "g"

  describe("lt.delta." .. rule, function()
    before_each(function()
      lt.seed(4)
    end)

    it("agrees with flash-linear-attention's recurrence, as does its reference", function()
      local case, given = require("spec.support.fla_cases")[rule], {}
      for name, values in pairs(case.inputs) do
        given[name] = lt.tensor(values)
      end
      for _, compute in ipairs { run, lt.reference.delta[rule] } do
        local o, state = compute(given)
        assert.allclose(o, case.o, { rtol = 1e-5, atol = 1e-6 })
        assert.allclose(state, case.state, { rtol = 1e-5, atol = 1e-6 })
      end
    end)

    it("carries a state through batches of heads, by either method", function()
      local given = with(
        inputs(rule, { 2, 70, 2, 64 }),
        { initial_state = lt.randn { 2, 2, 64, 64 }, scale = -0.5 }
      )
      agrees(rule, with(given, { method = "chunks" }))
      local _, state = agrees(rule, with(given, { method = "tokens" }))
      assert.rms_close(state, select(2, lt.reference.delta[rule](given)), 1e-6)
    end)

    it("takes heads of 128, and more chunks than fit in shared memory", function()
      agrees(rule, inputs(rule, { 1, 430, 1, 128 }))
    end)

    it("gives in two calls what it gives in one, and decodes in place", function()
      local given = inputs(rule, { 2, 41, 1, 64 })
      local want, want_state = lt.reference.delta[rule](given)
      local _, state = run(narrowed(given, 2, 1, 23))
      for _, span in ipairs { { 24, 17 }, { 41, 1 } } do
        local o =
          run(with(narrowed(given, 2, unpack(span)), { initial_state = state, inplace = true }))
        assert.rms_close(o, want:narrow(2, unpack(span)), support.TOLERANCE[rule])
      end
      assert.rms_close(state, want_state, support.TOLERANCE[rule])
    end)

    it("keeps the state of an empty sequence, and takes sequences of one token", function()
      local given, initial = inputs(rule, { 1, 202, 1, 64 }), lt.randn { 5, 1, 64, 64 }
      local offsets = { 0, 96, 96, 200, 201, 202 }
      for i, method in ipairs(METHODS) do
        local _, state = agrees(
          rule,
          with(given, {
            initial_state = initial,
            method = method,
            cu_seqlens = i == 1 and lt.tensor(offsets, "int32") or offsets,
          })
        )
        assert.allclose(state:select(1, 2), initial:select(1, 2), SAME)
      end
    end)

    it("is right for gates of 0, steep gates, and a reset by -inf", function()
      for _, gates in ipairs {
        lt.zeros,
        function(shape)
          return lt.where(lt.rand(shape):gt(0.5), lt.rand(shape):log(), 0)
        end,
        function(shape)
          return (lt.rand(shape) + 1e-9):log() * 8
        end,
        function(shape)
          return lt.full(shape, -3.49)
        end,
        function(shape)
          local g = lt.rand(shape) * -0.01
          g:select(2, 21):fill(-math.huge)
          g:select(2, 38):fill(-3e38)
          return g
        end,
      } do
        local given = inputs(rule, { 1, 60, 1, 64, gates = gates })
        agrees(rule, given)
        agrees(rule, with(given, { method = "tokens" }))
      end
    end)

    it("gives each head what it gets alone, whatever the others' gates", function()
      local given = inputs(rule, { 1, 40, 3, 64 })
      given[gate]:select(3, 1):copy(given[gate]:select(3, 1) * 60)
      given[gate]:select(3, 3):fill(0)
      local o = agrees(rule, given)
      for head = 1, 3 do
        assert.allclose(o:narrow(3, head, 1), run(narrowed(given, 3, head, 1)), SAME)
      end
    end)

    it("keeps a NaN within its sequence, and ignores those past its tensors", function()
      local given = inputs(rule, { 1, 70, 1, 60 })
      for name, x in pairs(given) do
        local shape = x.shape
        shape[2], shape[#shape] = 71, shape[#shape] + 4
        given[name] =
          lt.full(shape, 0 / 0, x.dtype):narrow(2, 1, 70):narrow(-1, 1, x.shape[#shape]):copy(x)
        given[name]:narrow(2, 20, 11):fill(0 / 0)
      end
      for _, method in ipairs(METHODS) do
        local o = agrees(rule, with(given, { cu_seqlens = { 0, 19, 30, 70 }, method = method }))
        assert.equal(11 * 60, o:ne(o):sum():item())
      end
    end)

    it("takes slices of one packed tensor, and any strides, as their copies", function()
      local given =
        with(inputs(rule, { 2, 20, 2, 64 }), { initial_state = lt.randn { 2, 2, 64, 64 } })
      local packed, views = lt.empty({ 2, 20, 3, 2, 64 }, "bfloat16"), {}
      for name, x in pairs(given) do
        local shape, place = x.shape, ("qkv"):find(name)
        shape[#shape + 1] = 2
        local view = place and packed:select(3, place) or lt.empty(shape, x.dtype):select(-1, 2)
        views[name] = view:copy(x)
      end
      local want, want_state = run(given)
      assert.allclose(run(with(views, { inplace = true })), want, SAME)
      assert.allclose(views.initial_state, want_state, SAME)
    end)

    it("cuts long sequences exactly, whether or not they forget", function()
      for _, strength in ipairs { 0, 0.02, 20 } do
        local given = inputs(rule, { 1, strength > 1 and 900 or 240, 1, 64 })
        local tokens = given.q.shape[2]
        given[gate] = given[gate] * strength
        given = with(given, {
          initial_state = lt.randn { 2, 1, 64, 64 },
          cu_seqlens = { 0, 9, tokens },
          part_length = tokens / 3,
        })
        assert.equal("delta_scan", lt.explain(run, given).kernels[3].name)
        agrees(rule, given, 0.007)
      end
    end)

    it("reports a gate above 0 at the next read, once, and keeps the state", function()
      local given = with(
        inputs(rule, { 1, 20, 1, 64 }),
        { initial_state = lt.ones { 1, 1, 64, 64 }, inplace = true }
      )
      given[gate]:select(2, 18):narrow(-1, 1, 1):fill(1e-3)
      helpers.raises("gate is above 0", lt.reference.delta[rule], given)
      for _, method in ipairs(METHODS) do
        local o = run(with(given, { method = method }))
        helpers.raises("a gate above 0", o.totable, o)
        assert.allclose(given.initial_state, lt.ones { 1, 1, 64, 64 })
      end
    end)
  end)
end

describe("lt.delta", function()
  before_each(function()
    lt.seed(4)
  end)

  it("groups value heads, normalises q and k, and takes float16", function()
    for _, rule in ipairs { "gated", "kda" } do
      local given = inputs(rule, { 1, 40, 2, 48, V = 72, HV = 4, dtype = "float16" })
      given.q, given.k, given.l2norm = given.q * 900, lt.randn(given.k.shape, "float16"), true
      given.k:select(2, 7):fill(0)
      given.g = rule == "kda" and given.g:to "float16" or given.g
      agrees(rule, given)
      agrees(rule, with(given, { method = "tokens" }))
    end
  end)

  it("is the plain delta rule without g", function()
    local given = inputs("gated", { 1, 50, 1, 64, gates = lt.zeros })
    local want = lt.delta.gated(given)
    given.g = nil
    assert.allclose(agrees("gated", given, 0.007), want, SAME)
  end)

  it("takes head sizes from 1 to 256", function()
    for _, case in ipairs { { "kda", 256, 256 }, { "dplr", 1, 1 }, { "gated", 33, 131 } } do
      local given = inputs(case[1], { 1, 170, 1, case[2], V = case[3] })
      agrees(
        case[1],
        with(given, { part_length = 64, initial_state = lt.randn { 1, 1, case[2], case[3] } }),
        0.007
      )
      agrees(case[1], narrowed(given, 2, 1, 3))
    end
  end)

  it("does not forget a NaN in the state of a cut sequence", function()
    local given = inputs("gated", { 1, 1200, 1, 64 })
    given.g = given.g * 20
    given.v:select(2, 1):narrow(-1, 1, 1):fill(0 / 0)
    agrees("gated", with(given, { part_length = 400 }))
  end)

  it("keeps the state of a cut sequence with a gate above 0", function()
    local given = with(
      inputs("gated", { 1, 170, 1, 64 }),
      { initial_state = lt.ones { 1, 1, 64, 64 }, inplace = true }
    )
    given.g:select(2, 160):fill(1)
    lt.delta.gated(with(given, { part_length = 64 }))
    helpers.raises("a gate above 0", lt.synchronize)
    assert.allclose(given.initial_state, lt.ones { 1, 1, 64, 64 })
  end)

  it("runs in a graph, and reads cu_seqlens at each replay", function()
    local given =
      with(inputs("gated", { 1, 50, 1, 64 }), { cu_seqlens = lt.tensor({ 0, 10, 50 }, "int32") })
    local graph, o = lt.graph(function()
      return lt.delta.gated(given)
    end)
    given.cu_seqlens:select(1, 2):fill(33)
    graph:replay()
    assert.allclose(o, lt.delta.gated(given), SAME)
  end)

  it("takes empty tensors", function()
    local initial = lt.randn { 2, 1, 64, 64 }
    local o, state =
      lt.delta.gated(with(inputs("gated", { 2, 0, 1, 64 }), { initial_state = initial }))
    assert.same({ 2, 0, 1, 64 }, o.shape)
    assert.allclose(state, initial, SAME)
    assert.same({ 0, 5, 1, 64 }, lt.delta.kda(inputs("kda", { 0, 5, 1, 64 })).shape)
  end)

  it("refuses cu_seqlens that decrease or pass T, on the host and on the device", function()
    local given = with(
      inputs("gated", { 1, 40, 1, 64 }),
      { initial_state = lt.ones { 3, 1, 64, 64 }, inplace = true }
    )
    for _, offsets in ipairs {
      { 0, 30, 20, 40 },
      { 0, 10, 20, 2 ^ 30 },
      { 0, -5, 20, 40 },
      { 1, 10, 20, 40 },
    } do
      helpers.raises("cu_seqlens: ", lt.delta.gated, with(given, { cu_seqlens = offsets }))
      for _, method in ipairs(METHODS) do
        lt.delta.gated(with(given, { cu_seqlens = lt.tensor(offsets, "int32"), method = method }))
        helpers.raises("cu_seqlens that decrease", lt.synchronize)
      end
    end
    assert.allclose(given.initial_state, lt.ones { 3, 1, 64, 64 })
  end)

  it("names what is wrong with its arguments", function()
    local given = inputs("kda", { 2, 4, 2, 8 })
    for message, changes in pairs {
      ["k: expected bfloat16, as q is, got float32"] = { k = given.k:to "float32" },
      ["k: expected the shape [B, T, H, K] = [2, 4, 2, 8], got [2, 3, 2, 8]"] = {
        k = given.k:narrow(2, 1, 3),
      },
      ["g: expected the shape [B, T, HV, K]"] = { g = given.beta },
      ["v: expected a multiple of q's 2 heads"] = { v = lt.empty({ 2, 4, 3, 8 }, "bfloat16") },
      ["a head size of 1 to 256"] = { q = lt.empty { 2, 4, 2, 257 } },
      ["beta: expected a tensor, got 1"] = { beta = 1 },
      ["initial_state: expected the shape [N, HV, K, V]"] = {
        initial_state = lt.empty { 1, 2, 8, 8 },
      },
      ["inplace needs one"] = { inplace = true },
      ["inplace needs float32, got bfloat16"] = {
        initial_state = lt.empty({ 2, 2, 8, 8 }, "bfloat16"),
        inplace = true,
      },
      ["need B = 1"] = { cu_seqlens = { 0, 4 } },
      ["cu_seqlens: expected integers"] = { cu_seqlens = lt.empty { 2 } },
      ["unknown option 'gk'"] = { gk = given.g },
    } do
      helpers.raises(message, lt.delta.kda, with(given, changes))
    end
  end)

  it("serves an older GPU", function()
    local result = helpers.run(
      [[
      local support = require "spec.support.delta"
      local given = support.with(support.inputs("kda", {1, 30, 1, 100}), {cu_seqlens = {0, 7, 30}})
      support.agrees("kda", given)
      local plan = lt.explain("delta.kda", given)
      print(plan.method, plan.kernels[2].report().spills)]],
      "LUNATILE_ARCH=compute_80"
    )
    assert.equal("tokens\t0\n", result.out, result.err)
  end)

  it("copies at the width that each tensor's alignment allows", function()
    local given = inputs("dplr", { 1, 20, 1, 64 })
    local want = lt.delta.dplr(given)
    for _, bytes in ipairs { 2, 4, 8 } do
      local shifted = with(given, { v = testing.misaligned(given.v, bytes) })
      local defines = lt.explain("delta.dplr", shifted).kernels[1].defines
      assert.same({ bytes, 16 }, { defines.VALUE_ALIGN, defines.KEY_ALIGN })
      assert.allclose(lt.delta.dplr(shifted), want, SAME)
    end
  end)
end)
