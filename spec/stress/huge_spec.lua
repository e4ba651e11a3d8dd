-- Tensors of over 2^31 elements, for the operations whose own specs have none.

local helpers = require "spec.support.helpers"
local lt = require "lunatile"
local support = require "spec.support.delta"
local values = require "spec.stress.values"
require "lunatile.testing"

-- The last rows lie wholly beyond 2^31.
local ROWS, COLUMNS = 2 ^ 16 + 3, 2 ^ 15 + 1
local SIZE = ROWS * COLUMNS

local function last(x)
  return x:narrow(1, x.shape[1], 1)
end

local function assert_same(got, want)
  assert.allclose(got, want, values.EXACT)
end

describe("over 2^31 elements", function()
  after_each(lt.trim)

  helpers.it_on_gpu("arithmetic, lt.map, casts and reductions reach them all #huge", function()
    local x = lt.ones({ SIZE }, "int8")
    last(x):fill(5)
    assert.same({ SIZE + 4, SIZE - 1 }, { x:sum():item(), x:argmax():item() })
    assert.equal(2 * SIZE + 8, (x + x):sum():item())
    assert.equal(SIZE + 3, x:narrow(1, 2, SIZE - 1):to("int16"):sum():item())
    local rows = x:view { ROWS, COLUMNS }
    local y = lt.map("a * b", { a = rows, b = last(rows) })
    assert.equal(SIZE + 4 * (ROWS - 1) + 24, y:sum():item())
    assert.same({ COLUMNS + 4, ROWS + 4 }, { last(rows:sum(2)):item(), last(rows:sum(1)):item() })
  end)

  helpers.it_on_gpu("generators and transposing copies reach them all #huge", function()
    local x = lt.randint(1, 101, { ROWS, COLUMNS }, "int8")
    assert.near(50.5, last(x):mean():item(), 150 / math.sqrt(COLUMNS))
    local turned = x:transpose(1, 2):contiguous()
    assert_same(last(turned), last(x:transpose(1, 2)))
    assert.equal(0, turned:transpose(1, 2):ne(x):sum():item())
    assert.equal(SIZE - 1, last(lt.arange(SIZE)):item())
  end)

  helpers.it_on_gpu("lt.sample and lt.verify take each row's best #huge", function()
    local logits = lt.randn({ ROWS + 1, COLUMNS }, "bfloat16")
    local best = logits:argmax(2)
    local tokens, info = lt.sample(logits, { top_k = 1, logprobs = 1 })
    assert_same(tokens, best)
    assert_same(info.top_ids:select(2, 1), best)
    best = best:view { -1, 2 }
    local verdict = lt.verify(logits:view { -1, 2, COLUMNS }, best:narrow(2, 1, 1), { top_k = 1 })
    assert_same(verdict.accept_tokens, best)
  end)

  for _, rule in ipairs { "dplr", "kda" } do
    helpers.it_on_gpu(rule .. " gives its last sequence the results it has alone #huge", function()
      local shape = { math.ceil(SIZE / 2 ^ 16), 256, 4, 64 }
      local x, gate = lt.randn(shape, "bfloat16") / 8, -lt.rand(shape, "bfloat16")
      local given = rule == "dplr" and { a = x, b = x, gk = gate }
        or { g = gate, beta = lt.rand { unpack(shape, 1, 3) } }
      given.q, given.k, given.v = x, x, x
      local alone = support.narrowed(given, 1, shape[1], 1)
      for i, want in ipairs { lt.delta[rule](alone) } do
        assert_same(last((select(i, lt.delta[rule](given)))), want)
      end
      given.d_o, alone.d_o = x, last(x)
      local gradients = lt.delta[rule .. "_backward"](given)
      for name, want in pairs(lt.delta[rule .. "_backward"](alone)) do
        assert_same(last(gradients[name]), want)
      end
    end)
  end
end)
