local helpers = require "spec.support.helpers"
local lt = require "lunatile"
local support = require "spec.support.delta"

local with, narrowed, agree = support.with, support.narrowed, support.gradients_agree
local SAME, FLOAT32 = { rtol = 0, atol = 0 }, { 1e-5 }

local function inputs(rule, sizes, options)
  return support.for_backward(with(support.inputs(rule, sizes), options or {}))
end

local function assert_same(got, want)
  for name, x in pairs(want) do
    assert.allclose(got[name], x, SAME)
  end
end

local function constant(gate)
  return function(shape)
    return lt.full(shape, gate)
  end
end

for _, rule in ipairs(support.RULES) do
  local forward, backward = lt.delta[rule], lt.delta[rule .. "_backward"]
  local gate = rule == "dplr" and "gk" or "g"

  local function saved_by(given)
    return (select(3, forward(with(support.forward_part(given), { save = true }))))
  end

  describe(rule .. "_backward", function()
    before_each(function()
      lt.seed(7)
    end)

    it("has a reference that finite differences confirm", function()
      local sizes = { 1, 9, 2, 4, V = 3, HV = rule ~= "dplr" and 4 or nil, dtype = "float32" }
      local given = inputs(rule, sizes, { cu_seqlens = { 0, 2, 2, 9 }, l2norm = sizes.HV and true })
      given[gate] = given[gate] - 0.1
      local function loss(changes)
        local o, state = lt.reference.delta[rule](with(support.forward_part(given), changes))
        return (o * given.d_o):sum():item() + (state * given.d_state):sum():item()
      end
      local count = 0
      for name, gradient in pairs(lt.reference.delta[rule .. "_backward"](given)) do
        local step = lt.randn(gradient.shape) * 1e-4
        local up, down = given[name] + step, given[name] - step
        local predicted = (gradient * (up:to "float64" - down)):sum():item()
        assert.near(1, (loss { [name] = up } - loss { [name] = down }) / predicted, 1e-5)
        count = count + 1
      end
      assert.equal(rule == "dplr" and 7 or 6, count)
    end)

    it("matches it on packed, empty and one-token sequences, by both methods", function()
      local options = { cu_seqlens = { 0, 1, 48, 48, 120 }, scale = 0.3 }
      agree(rule, inputs(rule, { 1, 120, 1, 64 }, options))
      agree(rule, inputs(rule, { 1, 120, 1, 20, dtype = "float32" }, options), FLOAT32)
    end)

    it("keeps the gate's gradient under no decay, strong decay and resets", function()
      for _, gates in ipairs {
        constant(0),
        constant(-3.4),
        constant(-25),
        function(shape)
          return lt.rand(shape):log() * 8
        end,
        function(shape)
          local draw = lt.rand(shape)
          return lt.where(draw:lt(0.03), -math.huge, lt.where(draw:lt(0.5), 0, -0.2))
        end,
      } do
        agree(rule, inputs(rule, { 1, 40, 1, 64, gates = gates }), { 0.008 })
      end
    end)

    it("gives the same bits with saved work, from copies and at any stride", function()
      local given = inputs(rule, { 2, 37, 1, 64 })
      local want, moved = backward(given), { saved = saved_by(given) }
      for name, x in pairs(given) do
        local shape = x.shape
        shape[2] = 2 * shape[2]
        moved[name] = lt.full(shape, 0 / 0, x.dtype):narrow(2, 2, x.shape[2]):copy(x)
      end
      assert_same(backward(moved), want)
    end)

    it("cuts long sequences, whether or not they forget", function()
      for _, case in ipairs { { 200, -0.002, 64 }, { 380, -3, 220 } } do
        local options = { cu_seqlens = { 0, 9, case[1] }, part_length = case[3] }
        local given = inputs(rule, { 1, case[1], 1, 64, gates = constant(case[2]) }, options)
        assert.equal(7, #lt.explain(backward, given).kernels)
        local want = agree(rule, given)
        assert_same(backward(with(given, { saved = saved_by(given) })), want)
      end
    end)

    it("refuses saved work from other values", function()
      local given = inputs(rule, { 1, 20, 1, 64 }, { cu_seqlens = { 0, 7, 20 } })
      local saved = saved_by(given)
      for name, other in pairs {
        v = -given.v,
        [gate] = given[gate] * 2,
        initial_state = given.initial_state * 2,
        cu_seqlens = { 0, 8, 20 },
      } do
        backward(with(given, { saved = saved, [name] = other }))
        helpers.raises("saved work that the forward made from other values", lt.synchronize)
      end
    end)

    it("keeps a NaN within its sequence", function()
      local given = inputs(rule, { 1, 40, 1, 64 }, { cu_seqlens = { 0, 21, 40 } })
      local want = backward(given)
      given.k:select(2, 22):fill(0 / 0)
      given.d_o:select(2, 22):fill(0 / 0)
      local got = backward(given)
      got.initial_state, want.initial_state =
        got.initial_state:select(1, 1), want.initial_state:select(1, 1)
      assert_same(narrowed(got, 2, 1, 21), narrowed(want, 2, 1, 21))
    end)

    for _, tokens in ipairs { 256, 16384 } do
      local run = tokens > 256 and helpers.it_on_gpu or it
      run(("survives a key repeated %d times, and correlated keys #huge"):format(tokens), function()
        local key = lt.randn { 1, 1, 1, 64 }
        local repeated = support.with_keys(rule, tokens, key, 0.99)
        agree(rule, support.for_backward(repeated), { 0.05, [gate] = math.huge })
        local near = support.with_keys(rule, tokens, key + lt.randn { 1, tokens, 1, 64 } * 0.3, 0.9)
        near.q = support.unit_rows(near.q.shape):to "bfloat16"
        agree(rule, support.for_backward(near), { 0.02 })
      end)
    end

    helpers.it_on_gpu("takes heads of 50, 100, 128, 200 and 256, misaligned too #huge", function()
      for _, size in ipairs { 50, 100, 128, 200, 256 } do
        local options = { cu_seqlens = { 0, 96, 96, 200, 300 }, scale = 0.25 }
        local given = inputs(rule, { 1, 300, 2, size }, options)
        local want = agree(rule, given)
        for name, x in pairs(size == 100 and given or {}) do
          given[name] = lt.is_tensor(x) and x:aligned(x.dtype == "float32" and 4 or 2) or x
        end
        assert_same(backward(given), want)
      end
    end)
  end)
end

describe("the backward pass", function()
  before_each(function()
    lt.seed(7)
  end)

  it("groups value heads, normalises q and k, slices columns and takes float16", function()
    local given = inputs(
      "kda",
      { 1, 35, 1, 50, V = 140, HV = 2, dtype = "float16" },
      { l2norm = true }
    )
    given.q, given.initial_state = given.q * 9, given.initial_state:to "float16"
    agree("kda", given)
    agree(
      "gated",
      inputs("gated", { 2, 35, 2, 5, V = 131, HV = 4, dtype = "float32" }, { l2norm = true }),
      FLOAT32
    )
  end)

  it("takes a head of 200, and no gate or states", function()
    local given = inputs("gated", { 1, 35, 1, 200, V = 64 })
    given.g, given.initial_state, given.d_state = nil, nil, nil
    local got = agree("gated", given)
    assert.same({}, { got.g, got.initial_state })
  end)

  it("takes a scale of 0, an expanded float32 d_o, and empty tensors", function()
    local given = inputs("gated", { 1, 20, 1, 64 })
    agree("gated", with(given, { scale = 0 }))
    agree("gated", with(given, { d_o = lt.ones({ 1 }):expand(given.v.shape) }))
    local empty = inputs("gated", { 2, 0, 1, 64 })
    assert.allclose(lt.delta.gated_backward(empty).initial_state, empty.d_state, SAME)
    assert.same({ 0, 5, 1, 64 }, lt.delta.kda_backward(inputs("kda", { 0, 5, 1, 64 })).g.shape)
  end)

  it("names what does not match the inputs", function()
    local given = inputs("gated", { 1, 20, 1, 64 })
    local shorter = support.forward_part(narrowed(given, 2, 1, 19))
    local _, _, saved = lt.delta.gated(with(shorter, { save = true }))
    for message, changes in pairs {
      ["d_o: expected the shape [B, T, HV, V] = [1, 20, 1, 64]"] = { d_o = shorter.v },
      ["d_o: expected float32 or q's dtype"] = { d_o = given.d_o:to "float16" },
      ["d_state: expected the shape [N, HV, K, V]"] = { d_state = given.v },
      ["saved: it was made for gated of bfloat16 [1, 19, 1, 64]"] = { saved = saved },
      ["saved: expected the third result"] = { saved = given.v },
      ["has overwritten the initial state"] = { inplace = true },
    } do
      helpers.raises(message, lt.delta.gated_backward, with(given, changes))
    end
    saved.work:free()
    helpers.raises("freed", lt.delta.gated_backward, with(given, { saved = saved }))
  end)

  it("reports a gate above 0, and bad offsets", function()
    local given = inputs("gated", { 1, 20, 1, 64 }, { cu_seqlens = { 0, 7, 20 } })
    lt.delta.gated_backward(with(given, { g = -given.g }))
    helpers.raises("a gate above 0", lt.synchronize)
    lt.delta.gated_backward(with(given, { cu_seqlens = lt.tensor({ 0, 2 ^ 30, 20 }, "int64") }))
    helpers.raises("cu_seqlens that decrease", lt.synchronize)
  end)

  it("stores each of its gradients 16 bytes at a time", function()
    local plan = lt.explain("delta.gated_backward", inputs("gated", { 1, 20, 1, 128 }))
    assert.equal(3, select(2, plan.kernels[2].report().ptx:gsub("st%.global%.v4", "")))
  end)

  it("needs under 1.5 times its inputs at training sizes", function()
    for _, case in ipairs {
      { "dplr", { 8, 4096, 64, 64 }, 12 },
      { "dplr", { 8, 4096, 32, 128 }, 12 },
      { "dplr", { 1, 32768, 64, 64 }, 12 },
      { "kda", { 4, 4096, 32, 128 }, 10 },
      { "gated", { 8, 4096, 32, 128 }, 6 },
    } do
      local shape, given = case[2], {}
      for name, x in pairs(support.inputs(case[1], { 1, 1, 1, shape[4] })) do
        given[name] = x:expand { unpack(shape, 1, #x.shape) }
      end
      local plan = lt.explain(lt.delta[case[1] .. "_backward"], with(given, { d_o = given.v }))
      assert(plan.workspace < 1.5 * case[3] * given.v:numel())
    end
  end)

  helpers.it_on_gpu("takes 2,100 sequences of 32 heads, and over 2^31 elements #huge", function()
    local length, count = 256, 2100
    local x = lt.randn({ 1, length * count, 32, 128 }, "bfloat16") * 0.08
    local beta = lt.rand({ 1, length * count, 32 }, "bfloat16")
    local given = { q = x, k = x, v = x, g = -beta, beta = beta, d_o = x }
    local all = lt.delta.gated_backward(with(given, { cu_seqlens = lt.arange(count + 1) * length }))
    for _, i in ipairs { 1, 2049, count } do
      local part = narrowed(given, 2, (i - 1) * length + 1, length)
      assert_same(
        narrowed(all, 2, (i - 1) * length + 1, length),
        lt.delta.gated_backward(with(part, { d_o = part.v }))
      )
    end
  end)
end)
