-- Sampling beside PyTorch and the floor, in microseconds. Logits are normal times 3.

local lt = require "lunatile"
local support = require "support"

local listed = {}
local function case(name, rows, entry)
  entry.label, entry.rows, entry.size, entry.dtype =
    ("B = %d, %s"):format(rows, name), rows, entry.size or 151936, entry.dtype or "float32"
  listed[#listed + 1] = entry
end
local function usual(entry)
  entry.top_k, entry.top_p = entry.top_k or 50, 0.9
  return entry
end

for _, rows in ipairs { 1, 64, 1024 } do
  case("k = 50, p = 0.9", rows, usual { peer = true })
  case("p = 0.9", rows, { top_p = 0.9, peer = true })
  case("no filter", rows, { peer = true })
end
case("k = 50, p = 0.9, bfloat16", 1024, usual { dtype = "bfloat16", peer = true })
case("k = 50, p = 0.9, V = 50257", 1024, usual { size = 50257, peer = true })
for _, rows in ipairs { 1, 64, 1024 } do
  for _, kind in ipairs { "flat", "tied", "mostly masked", "penalties and bitmask" } do
    case("k = 50, p = 0.9, " .. kind, rows, usual { kind = kind })
  end
  case("k = 5000, p = 0.9", rows, usual { top_k = 5000 })
end
for _, rows in ipairs { 5, 320 } do
  case("k = 50, p = 0.9", rows, usual {})
  case("k = 50, p = 0.9, as lt.verify of 4 drafts", rows, usual { kind = "verify" })
end
case("k = 50, p = 0.9, as lt.verify with draft_probs", 320, usual { kind = "draft_probs" })
case("k = 50, p = 0.9, 5 logprobs", 64, usual { logprobs = 5 })
case(
  "p = 0.3, bfloat16, V = 32003",
  200,
  { top_p = 0.3, size = 32003, dtype = "bfloat16", peer = true }
)
case("k = 50, p = 0.9, V = 2^22", 7, usual { size = 2 ^ 22, peer = true })

local function call_of(entry)
  local rows, size, kind = entry.rows, entry.size, entry.kind
  local x = lt.randn { rows, size } * (kind == "flat" and 0 or 3)
  x = kind == "tied" and x:to "int8"
    or kind == "mostly masked" and lt.where(lt.rand(x.shape):lt(2e-4), x, -math.huge)
    or x
  x = x:to(entry.dtype)
  local options = { top_k = entry.top_k, top_p = entry.top_p, logprobs = entry.logprobs }
  if kind == "penalties and bitmask" then
    options.allowed = lt.randint(-2 ^ 31, 2 ^ 31, { rows, math.ceil(size / 32) }, "int32")
    options.prompt_tokens, options.output_tokens =
      lt.randint(0, size, { rows, 1024 }), lt.randint(0, size, { rows, 256 })
    options.repetition_penalty, options.frequency_penalty = 1.1, 0.1
  end
  if kind ~= "verify" and kind ~= "draft_probs" then
    return function()
      lt.sample(x, options)
    end
  end
  local target, drafts = x:view { rows / 5, 5, size }, lt.randint(0, size, { rows / 5, 4 })
  options.step_idx, options.stop_flags =
    lt.zeros({ rows / 5 }, "int64"), lt.zeros({ rows / 5 }, "bool")
  options.draft_probs = kind == "draft_probs" and lt.full({ rows / 5, 4, size }, 1 / size) or nil
  return function()
    lt.verify(target, drafts, options)
  end
end

local function drawn_case()
  local entry = {
    peer = true,
    size = support.size(100, 2 ^ 20),
    dtype = support.pick { "float32", "bfloat16" },
  }
  entry.rows = support.size(1, math.min(2 ^ 28 / entry.size, 8192))
  entry.top_k = math.random(3) > 1 and support.size(1, math.min(entry.size, 2000)) or 0
  entry.top_p = support.pick { 1, 0.95, 0.5 }
  entry.label = ("%s %d x %d, k = %d, p = %g"):format(
    entry.dtype,
    entry.rows,
    entry.size,
    entry.top_k,
    entry.top_p
  )
  return entry
end

local function measure(name, cases, bench)
  local peers = support.peers("sampling", cases)
  support.cases(name, cases, bench, function(entry, index)
    local bytes = entry.rows * entry.size * support.element_size(entry.dtype)
    return call_of(entry), { bytes = bytes, columns = support.beside(peers[index], "warm_us") }
  end)
end

return {
  run = function()
    measure("sampling", listed, { seconds = 0.02 })
  end,
  run_wide = function()
    measure("wide_sampling", support.drawn(drawn_case), { seconds = 0.005, wall = false })
  end,
}
