local helpers = require "spec.support.helpers"
local lt = require "lunatile"
local support = require "spec.support.sampling"
local testing = require "lunatile.testing"

local ids, assert_draws, INF = support.ids, support.assert_draws, math.huge

local function kept_set(row, options)
  local seen, list = {}, {}
  for _, id in ipairs(assert_draws(row, options, 60)) do
    list[#list + 1], seen[id] = not seen[id] and id or nil, true
  end
  table.sort(list)
  return list
end

describe("lt.reference.distribution", function()
  it("applies the bitmask, penalties, temperature and filters in order", function()
    local row = lt.tensor({ { 0.1, 0.4, 0.2, 0.3 } }):log()
    assert.allclose(
      lt.reference.distribution(row, { top_k = 3, top_p = 0.7 }),
      { { 0, 4 / 7, 0, 3 / 7 } },
      { atol = 1e-7 }
    )
    assert.allclose(
      lt.reference.distribution(row, { temperature = 0.5, min_p = 0.2 }),
      { { 0, 16 / 29, 4 / 29, 9 / 29 } },
      { atol = 1e-7 }
    )
    local penalised = lt.reference.distribution(lt.tensor { { 4, -1, 7, 9, 1 } }, {
      allowed = lt.tensor({ { 23 } }, "int32"),
      prompt_tokens = lt.tensor({ { 0, 1, -1 } }, "int32"),
      output_tokens = lt.tensor({ { 2, 2 } }, "int64"),
      repetition_penalty = 2,
      frequency_penalty = 0.5,
      presence_penalty = 1.5,
    })
    local odds = lt.tensor({ { 2, -2, 1, -INF, 1 } }, "float64"):exp()
    assert.allclose(penalised, odds / odds:sum():item())
  end)
end)

describe("lt.sample", function()
  before_each(function()
    lt.seed(5)
  end)

  for name, options in pairs {
    ["no filter"] = { temperature = 1.5 },
    ["top-k and top-p"] = { top_k = 50, top_p = 0.9, temperature = 2 },
    ["top-p"] = { top_p = 0.6, temperature = 2 },
    ["min-p"] = { min_p = 0.05, top_p = 0.95, temperature = 2 },
    ["a long list"] = { top_k = 300, top_p = 0.8, temperature = 4 },
  } do
    it("draws from the filtered distribution, with " .. name, function()
      local row = lt.randn { 1, 1500 } * 3
      assert_draws(row, options, 150)
      assert_draws(row, options, 150, lt.reference.sample)
    end)
  end

  it("keeps exactly k, past what its list holds and among ties", function()
    local row = (lt.randn { 1, 24000 } * 0.01):to "bfloat16"
    assert_draws(row, { top_k = 10000, top_p = 0.7 }, 12)
    assert_draws(row * 0, { top_k = 8800 }, 12)
    assert_draws(row, { top_k = 40 }, 12)
  end)

  it("keeps a large k, however well evenly spaced tokens predict its cut-off", function()
    local row = lt.randn { 1, 16384 }
    assert_draws(row, { top_k = 2000, top_p = 0.9 }, 6)
    assert_draws(row, { top_k = 100, min_p = 0.5 }, 6)
    local probed = row:view({ -1, 16 }):narrow(2, 1, 4)
    for _, shift in ipairs { 3, -9 } do
      probed:copy(probed + shift)
      assert_draws(row, { top_k = 2000 }, 6)
    end
  end)

  it("keeps a small k when the large logits crowd into few segments", function()
    assert_draws(lt.randn { 1, 12000 } - lt.arange(12000, "float32") / 2000, { top_k = 50 }, 12)
  end)

  it("gives rows their tokens when there are more than the device runs at once", function()
    local x = lt.randn({ 270, 2100 }, "float16")
    assert.allclose(lt.sample(x, { temperature = 0 }), x:argmax(2))
  end)

  it("applies the bitmask and the penalties, with a short history or a long one", function()
    local row = lt.randn { 1, 300 } * 2
    local options = {
      allowed = lt.randint(-2 ^ 31, 2 ^ 31, { 1, 10 }, "int32"),
      prompt_tokens = lt.randint(-1, 300, { 1, 90 }, "int32"),
      output_tokens = lt.randint(-1, 300, { 1, 200 }),
      repetition_penalty = 1.7,
      frequency_penalty = -0.8,
      presence_penalty = 0.5,
    }
    assert_draws(row, options, 150)
    row = lt.randn { 3, 40000 }
    options = {
      temperature = 0,
      output_tokens = lt.randint(0, 40000, { 3, 20000 }),
      frequency_penalty = -0.9,
    }
    assert(lt.explain("sample", row, options).workspace > 0)
    assert.allclose(lt.sample(row, options), (lt.reference.sample(row, options)))
  end)

  it("gives -1 for a row of NaN or of -inf, and the others their tokens", function()
    local x = lt.randn { 4, 700 }
    x:select(1, 1):fill(0 / 0)
    x:select(1, 3):fill(-INF)
    x:select(1, 2):narrow(1, 1, 600):fill(0 / 0):select(1, 78):fill(99)
    x:select(1, 4):narrow(1, 5, 2):copy(lt.tensor { 3e38, INF })
    local filters = { {}, { top_k = 1 }, { top_k = 9 }, { top_p = 0.5 }, { min_p = 0.1 } }
    for _, options in ipairs(filters) do
      assert.same({ -1, 77, -1, 5 }, ids(lt.sample(x, options)))
    end
    assert.same({ -1 }, ids(lt.sample(lt.empty { 1, 0 })))
    assert.same({ 0 }, lt.sample(lt.empty { 0, 9 }).shape)
  end)

  it("never draws a masked token when only the first few are finite", function()
    local row = lt.full({ 1, 1001 }, -INF)
    row:narrow(2, 1, 3):fill(-3e38)
    assert.same({ 0, 1, 2 }, kept_set(row, {}))
    assert.same({ 0, 1, 2 }, kept_set(row, { top_k = 500 }))
  end)

  it("turns the least and the largest random bits into places that have weight", function()
    local out = lt.empty({ 2 }, "int32")
    local source = [[#define THREADS 512
      #include <select.cuh>
      __global__ void ends(int* out) { weight_type total;
        for (int i = 0; i < 2; i++) {
          auto weigh = [](int j) { return j > 2 && j < 7 ? 3 : 0; };
          int place = draw_place(2000, i ? ~0ull : 0, weigh, total);
          if (threadIdx.x == 0) out[i] = place; } }]]
    lt.kernel(source, "ends", { include = { "kernels_src/sampling", "kernels_src" } })(
      { grid = 1, block = 512 },
      out
    )
    assert.allclose(out, { 3, 6 })
  end)

  it("gives the first token at the filters' limits", function()
    local x = lt.randn { 4, 900 }
    for _, options in ipairs {
      { top_p = 0 },
      { top_p = 1e-8 },
      { min_p = 1 },
      { temperature = 0 },
      { temperature = 1e-44 },
      { top_p = 0, top_k = 200 },
    } do
      assert.allclose(lt.sample(x, options), x:argmax(2))
    end
    local one_hot = lt.full({ 1, 900 }, -INF)
    one_hot:select(2, 900):fill(0)
    assert.same({ 899 }, ids(lt.sample(one_hot, { top_k = 2 ^ 30 })))
  end)

  it("keeps all at a top_p of 1, and a prefix whose sum is top_p", function()
    local row = lt.tensor({ { 0.2, 0.3, 0.2, 0.3 } }):log()
    assert.same({ 0, 1, 2, 3 }, kept_set(row, { top_p = 1 }))
    assert.same({ 1, 3 }, kept_set(row, { top_p = 0.6 }))
    assert.same({ 0, 1 }, kept_set(lt.zeros { 1, 9 }, { top_k = 4, top_p = 0.5 }))
  end)

  it("breaks ties at the k-th bfloat16 logit toward the lowest ids", function()
    local row = lt.zeros({ 1, 2000 }, "bfloat16"):fill(-0.0)
    row:narrow(2, 3, 1998):fill(0)
    row:select(2, 1500):fill(0.25)
    assert.same({ 0, 1, 1499 }, kept_set(row, { top_k = 3 }))
  end)

  it("gives a seeded row the same token in any batch, at any alignment and stride", function()
    for _, case in ipairs { { 50257, 50257, "float32" }, { 100278, 100288, "bfloat16" } } do
      local size, pitch, dtype = unpack(case)
      local x = lt.empty({ 4, pitch }, dtype):narrow(2, 1, size):copy(lt.randn { 4, size } * 3)
      local each = {
        seed = lt.tensor({ 11, -12, 13, 14 }, "int64"),
        position = lt.arange(4),
        top_k = lt.tensor({ 0, 50, 0, 2000 }, "int32"),
        top_p = lt.tensor { 1, 0.9, 0.9, 0.9 },
      }
      local want = ids(lt.sample(x, each))
      assert.same(want, ids(lt.sample(x:transpose(1, 2):contiguous():transpose(1, 2), each)))
      for row = 1, 4 do
        local copies, alone = lt.device().kind == "sim" and 1 or 20 * row, {}
        for name, values in pairs(each) do
          alone[name] = values:narrow(1, row, 1):expand { copies }
        end
        local shifted =
          testing.misaligned(x:narrow(1, row, 1), 4 * row % 16):expand { copies, size }
        assert.equal(want[row], ids(lt.sample(shifted, alone))[copies])
      end
    end
  end)

  it("gives a seeded row the same token in blocks of any size", function()
    local x = (lt.randn { 4, 1500 } * 2):to "int8"
    x:select(1, 4):fill(1)
    x = x:to "bfloat16"
    local function sample(copies, options)
      local function repeated(rows)
        return rows:expand({ copies, 4, rows.shape[2] }):reshape { 4 * copies, -1 }
      end
      options.seed, options.position = repeated(lt.arange(4):view { 4, 1 }):view { -1 }, 3
      local threads = lt.explain("sample", repeated(x), options).kernels[1].block[1]
      return ids(lt.sample(repeated(x), options):narrow(1, 4 * copies - 3, 4)), threads
    end
    local filters = { { top_k = 50, top_p = 0.9 }, { top_k = 140 }, { top_p = 0.6 } }
    for i = 1, lt.device().kind == "sim" and 1 or #filters do
      local want, sizes = sample(1, filters[i]), {}
      for _, copies in ipairs { 70, 140 } do
        local got, threads = sample(copies, filters[i])
        assert.same(want, got)
        sizes[#sizes + 1] = threads
      end
      assert.same({ 256, 128 }, sizes)
    end
  end)

  it("honours each row's seed, and each position", function()
    local x = lt.zeros { 4, 5000 }
    local got = ids(
      lt.sample(
        x,
        { seed = lt.tensor({ 1, 2, 1, 1 }, "int64"), position = lt.tensor({ 0, 0, 0, 1 }, "int32") }
      )
    )
    assert(got[1] == got[3] and got[1] ~= got[2] and got[1] ~= got[4])
    got = ids(lt.sample(x, { seed = 1, position = 0 }))
    assert(got[1] ~= got[2])
  end)

  it("takes a vocabulary of 2^22", function()
    local x = lt.full({ 1, 2 ^ 22 }, -40, "float16")
    x:narrow(2, 2 ^ 22 - 1, 2):fill(1)
    assert.same({ 2 ^ 22 - 2 }, ids(lt.sample(x, { top_p = 0.5 })))
  end)

  it("draws afresh in a replayed graph, without a seed or as a position advances", function()
    local x, position = lt.zeros { 2, 5000 }, lt.zeros({ 2 }, "int64")
    local graph, free, seeded = lt.graph(function()
      position:copy(position + 1)
      return lt.sample(x), (lt.sample(x, { seed = 3, position = position }))
    end)
    graph:replay()
    local first = { ids(free), ids(seeded) }
    graph:replay()
    assert.are_not.same(first[1], ids(free))
    assert.are_not.same(first[2], ids(seeded))
    assert.same(ids(lt.sample(x, { seed = 3, position = 2 })), ids(seeded))
  end)

  it("reports log-probabilities of the raw logits", function()
    local x = (lt.randn { 3, 20000 } * 3):to "bfloat16"
    x:select(1, 2):fill(1)
    x:select(1, 3):narrow(1, 4, 19997):fill(-INF)
    local options = {
      temperature = 0,
      logprobs = 100,
      presence_penalty = 99,
      output_tokens = x:argmax(2):view { 3, 1 },
    }
    local tokens, info = lt.sample(x, options)
    local want_tokens, want = lt.reference.sample(x, options)
    assert.allclose(tokens, want_tokens)
    for _, name in ipairs { "logprob", "top_ids", "top_logprobs" } do
      assert.allclose(info[name], want[name])
    end
  end)

  it("counts the copy of strided logits as workspace", function()
    assert.equal(4 * 600, lt.explain("sample", lt.empty({ 300, 2 }):transpose(1, 2)).workspace)
  end)

  it("serves an older GPU", function()
    local result = helpers.run(
      [[
      local x = lt.randn {2, 30000}
      local plan = lt.explain("sample", x).kernels[1]
      local right = lt.sample(x, {top_k = 1}):eq(x:argmax(2))
      print(right:sum():item(), plan.cluster, #plan.report().ptx > 0)]],
      "LUNATILE_ARCH=compute_80"
    )
    assert.equal("2\tnil\ttrue\n", result.out, result.err)
  end)

  helpers.it_on_gpu("fits the distribution at a real vocabulary #huge", function()
    local row = lt.randn { 1, 151936 } * 3
    for _, options in ipairs {
      {},
      { top_k = 50, top_p = 0.9 },
      { top_p = 0.9 },
      { top_k = 5000, top_p = 0.95 },
    } do
      assert_draws(row, options)
    end
  end)

  helpers.it_on_gpu("gives the same bits 10,000 times at 256 x 151936 #huge", function()
    local x, options =
      lt.randn { 256, 151936 } * 3,
      { seed = 1, position = 2, top_p = 0.9, top_k = lt.randint(0, 3, { 256 }) * 50 }
    local want, wrong = lt.sample(x, options), lt.zeros({ 256 }, "int64")
    for _ = 1, os.getenv "LUNATILE_SANITIZING" and 10 or 10000 do
      wrong = wrong + lt.sample(x, options):ne(want)
    end
    assert.equal(0, wrong:sum():item())
  end)

  it("names what is wrong with its arguments", function()
    local x = lt.zeros { 2, 40 }
    for message, options in pairs {
      ["temperature: expected a finite 0 or more, got -1"] = { temperature = -1 },
      ["temperature: expected a finite 0 or more"] = { temperature = 0 / 0 },
      ["top_p: expected 0 to 1, got 1.5"] = { top_p = 1.5 },
      ["top_k: expected 0 or more"] = { top_k = -1 },
      ["top_k: 2.5"] = { top_k = 2.5 },
      ["top_k: expected integers"] = { top_k = lt.ones { 2 } },
      ["min_p: expected the shape [2], got [3]"] = { min_p = lt.ones { 3 } },
      ["a seed needs a position"] = { seed = 1 },
      ["allowed: expected the shape [2, 2]"] = { allowed = lt.ones({ 2, 1 }, "int32") },
      ["penalties need"] = { presence_penalty = 1 },
      ["logprobs: expected 0 to 128"] = { logprobs = 129 },
      ["group: expected a group"] = { group = 2 },
      ["did you mean 'top_p'"] = { topp = 1 },
    } do
      helpers.raises(message, lt.sample, x, options)
    end
    helpers.raises("V up to 2^22", lt.sample, lt.empty({ 1, 1 }):expand { 1, 2 ^ 22 + 1 })
    local tokens = lt.sample(x, { temperature = lt.tensor { 0, -1 } })
    helpers.raises("a setting out of range", tokens.totable, tokens)
    assert.same({ 0, -1 }, ids(tokens))
    lt.sample(x, { presence_penalty = 1, output_tokens = lt.full({ 2, 1 }, 40, "int32") })
    helpers.raises("neither -1 nor in the vocabulary", lt.synchronize)
  end)
end)
