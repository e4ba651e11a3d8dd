local helpers = require "spec.support.helpers"
local lt = require "lunatile"
local support = require "spec.support.sampling"
require "lunatile.testing"

local ids = support.ids

describe("lt.verify", function()
  before_each(function()
    lt.seed(6)
  end)

  it("accepts, corrects, stops and counts, as its reference does", function()
    -- Each sequence's target is 1, 2, 3, 4.
    local logits = lt.arange(10)
      :view({ 1, 1, 10 })
      :eq(lt.tensor({ { 1 }, { 2 }, { 3 }, { 4 } }, "int64"))
      :to("float32")
      :expand { 6, 4, 10 }
    local drafts = lt.tensor(
      { { 1, 2, 3 }, { 1, 9, 3 }, { 1, -1, -1 }, { 1, 2, 3 }, { 1, 2, 3 }, { 1, 2, 3 } },
      "int32"
    )
    for _, verify in ipairs { lt.verify, lt.reference.verify } do
      local steps, stops =
        lt.tensor({ 0, 10, 0, 97, 5, 100 }, "int64"), lt.tensor({ 0, 0, 0, 0, 1, 0 }, "bool")
      local got = verify(logits, drafts, {
        temperature = 0,
        step_idx = steps,
        stop_flags = stops,
        max_len = 100,
        eos = { 7, 4 },
        logprobs = 1,
      })
      local none = { -1, -1, -1, -1 }
      assert.same(
        { { 1, 2, 3, 4 }, { 1, 2, -1, -1 }, { 1, 2, -1, -1 }, { 1, 2, 3, -1 }, none, none },
        got.accept_tokens:totable()
      )
      assert.same(
        { "int32", { 4, 2, 2, 3, 0, 0 } },
        { got.accept_num.dtype, got.accept_num:totable() }
      )
      assert.same({ 4, 12, 2, 100, 5, 100 }, steps:totable())
      assert.same({ true, false, false, true, true, true }, stops:totable())
      assert.allclose(got.step_idx, steps)
      local likely = 1 - math.log(9 + math.exp(1))
      assert.allclose(got.logprob:select(1, 2), { likely, likely, -math.huge, -math.huge })
    end
  end)

  it("gives the text of plain decoding, with penalties and a bitmask for each place", function()
    local logits, allowed = lt.randn { 3, 4, 12 }, lt.randint(1, 2 ^ 12, { 3, 4, 1 }, "int32")
    local seed, text = lt.tensor({ 5, 6, 7 }, "int64"), lt.full({ 3, 4 }, -1, "int64")
    for place = 1, 4 do
      text:select(2, place):copy((lt.sample(logits:select(2, place), {
        seed = seed,
        position = 19 + place,
        top_k = 8,
        frequency_penalty = 2,
        output_tokens = text,
        allowed = allowed:select(2, place),
      })))
    end
    local got = lt.verify(logits, text:narrow(2, 1, 3), {
      seed = seed,
      step_idx = lt.full({ 3 }, 20, "int64"),
      top_k = 8,
      frequency_penalty = 2,
      allowed = allowed,
    })
    assert.allclose(got.accept_tokens, text)
  end)

  for _, filter in ipairs { { top_p = 0.95 }, { top_k = 3 } } do
    it(
      "keeps the target's distribution under draft_probs, drafted from the same seed: "
        .. next(filter),
      function()
        local count = support.draw_count(300)
        local p, q = lt.tensor { { 0.3, 0.4, 0.02, 0.28 } }, lt.tensor { { 0.6, 0.1, 0.2, 0.1 } }
        local seed = lt.arange(count)
        local drafts = lt.sample(q:log():expand { count, 4 }, { seed = seed, position = 0 })
        for _, verify in ipairs { lt.verify, lt.reference.verify } do
          local got = verify(p:log():expand { count, 2, 4 }, drafts:view { count, 1 }, {
            seed = seed,
            position = 0,
            draft_probs = q:expand { count, 1, 4 },
            top_p = filter.top_p,
            top_k = filter.top_k,
          })
          support.assert_fits(
            ids(got.accept_tokens:select(2, 1)),
            lt.reference.distribution(p:log(), filter)
          )
          local accepted = got.accept_num:sum():item() / count - 1
          assert(math.abs(accepted - (0.3 / 0.98 + 0.2)) < 2.5 / math.sqrt(count), accepted)
        end
      end
    )
  end

  it("emits nothing from a place with nothing to draw, and takes no drafts", function()
    local got =
      lt.verify(lt.tensor { { { 0 / 0, 0 / 0 } }, { { 0, 99 } } }, lt.empty({ 2, 0 }, "int64"))
    assert.same({ { -1, 1 }, { 0, 1 } }, { ids(got.accept_tokens), ids(got.step_idx) })
  end)

  it("names what is wrong with its arguments", function()
    local logits, drafts = lt.zeros { 2, 3, 9 }, lt.zeros({ 2, 2 }, "int64")
    helpers.raises(
      "draft_tokens: expected the shape [2, 2]",
      lt.verify,
      logits,
      drafts:narrow(2, 1, 1)
    )
    helpers.raises("[B, K + 1, V]", lt.verify, logits:select(2, 1), drafts)
    helpers.raises(
      "step_idx: expected int64",
      lt.verify,
      logits,
      drafts,
      { step_idx = lt.zeros { 2 } }
    )
    helpers.raises(
      "draft_probs: expected the shape [2, 2, 9]",
      lt.verify,
      logits,
      drafts,
      { draft_probs = logits }
    )
    helpers.raises("needs a position or step_idx", lt.verify, logits, drafts, { seed = 1 })
    lt.verify(logits, drafts + 9)
    helpers.raises("neither -1 nor in the vocabulary", lt.synchronize)
  end)
end)
