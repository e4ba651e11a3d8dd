-- Trains one layer of the gated delta rule to recall: it reads pairs of a key and a value, then the
-- keys again in another order, and must answer each with its value. It learns the keys' vectors,
-- the queries' vectors, and how strongly to write.

local lt = require "lunatile"

local SYMBOLS, SIZE, BATCH, STEPS, RATE = 8, 16, 2, 14, 1.5
local TOKENS = 2 * SYMBOLS

lt.seed(1)
math.randomseed(1)

-- A one-hot row for each token's symbol, the values that are shown, and the answers that are due.
local function new_task()
  local symbols = lt.zeros { BATCH, TOKENS, SYMBOLS }
  local values, answers = lt.zeros { BATCH, TOKENS, 1, SIZE }, lt.zeros { BATCH, TOKENS, 1, SIZE }
  for row = 1, BATCH do
    local shift = math.random(SYMBOLS)
    for symbol = 1, SYMBOLS do
      local asked, value = SYMBOLS + (symbol + shift) % SYMBOLS + 1, lt.randn { 1, SIZE }
      symbols:select(1, row):select(1, symbol):select(1, symbol):fill(1)
      symbols:select(1, row):select(1, asked):select(1, symbol):fill(1)
      values:select(1, row):select(1, symbol):copy(value)
      answers:select(1, row):select(1, asked):copy(value)
    end
  end
  return symbols:view { BATCH * TOKENS, SYMBOLS }, values, answers
end

local shape, is_question = { BATCH, TOKENS, 1, SIZE }, lt.arange(TOKENS):ge(SYMBOLS):to "float32"
local keys, queries = lt.randn { SYMBOLS, SIZE } * 0.25, lt.randn { SYMBOLS, SIZE } * 0.25
local strength, losses = lt.zeros { TOKENS, 1 }, {}

for step = 1, STEPS do
  local symbols, values, answers = new_task()
  local beta = strength:sigmoid()
  local layer = {
    q = lt.matmul(symbols, queries):view(shape),
    k = lt.matmul(symbols, keys):view(shape),
    v = values,
    beta = beta:expand { BATCH, TOKENS, 1 },
    l2norm = true,
    scale = 1,
    save = true,
  }
  local o, _, saved = lt.delta.gated(layer)
  local miss = (o - answers) * is_question:view { TOKENS, 1, 1 }
  losses[step] = 2 * (miss * miss):mean():item()
  print(("step %2d: mean squared error %.3f"):format(step, losses[step]))

  layer.d_o, layer.saved = miss / (BATCH * SIZE), saved
  local gradients = lt.delta.gated_backward(layer)
  local function of_table(gradient)
    return lt.matmul(symbols:transpose(1, 2), gradient:view { -1, SIZE })
  end
  keys, queries = keys - of_table(gradients.k) * RATE, queries - of_table(gradients.q) * RATE
  strength = strength - gradients.beta:sum(1) * beta * (1 - beta) * (4 * RATE)
end

assert(losses[STEPS] < losses[1] / 4, "the loss has not fallen")
print "All checks passed"
